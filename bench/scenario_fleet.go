package main

import (
	"sync"
	"sync/atomic"
	"time"
)

// fleet opens several clients, each of which has read keys 0 to n-1 before.
func (t *trial) fleet(clients, n int) ([]*pod, error) {
	for range clients {
		p, err := t.open()
		if err != nil {
			return nil, err
		}
		if err := p.heat(n); err != nil {
			return nil, err
		}
	}
	return t.pods, nil
}

// mixed has 64 readers on 4 clients, while 500 writes a second each invalidate a key through the next client.
func mixed(written distribution) scenario {
	return func(t *trial) error {
		keys := t.scaled(10_000)
		t.source.allowWrites(keys)
		// Without a local cache there is nothing to warm but Redis and the connections.
		warmKeys := keys
		if lib := t.entrant.library; lib == goRedis || lib == plain {
			if err := t.fill(keys); err != nil {
				return err
			}
			warmKeys = min(keys, 64)
		}
		pods, err := t.fleet(4, warmKeys)
		if err != nil {
			return err
		}
		readers := &loop{callers: 64, sequence: zipf(keys)}
		for _, p := range pods {
			readers.ops = append(readers.ops, t.source.watch(p.read))
		}
		t.source.delay = 2 * time.Millisecond
		if err := readers.warm(t.length / 10); err != nil {
			return err
		}

		var turn, landed atomic.Int64
		write := func(i int) (int64, error) {
			defer landed.Add(1)
			return t.source.write(i, pods[turn.Add(1)%int64(len(pods))].invalidate)
		}
		var writes tally
		var writing sync.WaitGroup
		sequence := written(keys)
		reads, err := t.measure(func() tally {
			start := now()
			writing.Go(func() { writes = paced(500, t.length, sequence, write) })
			done := readers.run(t.length)
			// Busy readers can starve the writers, which would make the row easier. This shows it.
			t.figures[writeRate] = float64(landed.Load()) / (now() - start).Seconds()
			return done
		})
		writing.Wait()
		t.figures[oldReads] = float64(reads.old)
		t.countFailures(writes)
		t.countFailures(once(min(keys, 16), 0, min(keys, 16), pods[0].verify))
		return err
	}
}

// stampede has 256 callers on 8 clients ask for one missing key, again and again with new keys.
func stampede(t *trial) error {
	const callers, warmKeys = 256, 32
	pods, err := t.fleet(8, warmKeys)
	if err != nil {
		return err
	}
	rush := func(key int) tally {
		return together(callers, func(caller int) (done tally) {
			done.timed(pods[caller%len(pods)].read, key)
			return done
		})
	}
	t.source.delay = 20 * time.Millisecond
	if err := rush(warmKeys).err; err != nil {
		return err
	}
	var served, beyond []float64
	_, err = t.measure(func() (sum tally) {
		for deadline := now() + t.length; len(served) == 0 || now() < deadline; {
			start := now()
			done := rush(warmKeys + 1 + len(served))
			took := float64(now() - start)
			served, beyond = append(served, took), append(beyond, took-float64(t.source.lastTook.Load()))
			sum.merge(done)
		}
		return sum
	})
	t.figures[allServed], t.figures[beyondSource] = quantile(served, 0.5), quantile(beyond, 0.5)
	t.figures[loadsPerKey] = t.figures[loads] / float64(len(served))
	t.figures.drop(localShare)
	return err
}
