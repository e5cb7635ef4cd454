package main

import (
	"sync"
	"time"
)

// hotHits reads a few keys, at random, that the client has read before.
func hotHits(keys, callers int) scenario {
	return func(t *trial) error {
		keys := min(t.scaled(keys), keys)
		p, err := t.open()
		if err != nil {
			return err
		}
		if err := p.heat(keys); err != nil {
			return err
		}
		return t.measureLoop(p, keys, &loop{callers: callers, ops: []op{p.read}, sequence: uniform(keys)})
	}
}

// workingSet reads cached keys, of which only some fit in a local cache.
func workingSet(keys int, popularity distribution) scenario {
	return func(t *trial) error {
		keys := t.scaled(keys)
		p, err := t.openStocked(keys)
		if err != nil {
			return err
		}
		l := &loop{callers: 64, ops: []op{p.read}, sequence: popularity(keys)}
		// A number of reads rather than a time, so that a slower library's local cache gets as full.
		warm := func(n int) (int64, error) { return p.read(int(l.sequence[n])) }
		if err := once(l.callers, 0, keys/2, warm).err; err != nil {
			return err
		}
		return t.measureLoop(p, keys, l)
	}
}

// quiet reads keys that the client has read before, at a low rate.
func quiet(perSecond int) scenario {
	return func(t *trial) error {
		const keys = 100
		p, err := t.open()
		if err != nil {
			return err
		}
		if err := p.heat(keys); err != nil {
			return err
		}
		sequence := uniform(keys)
		_, err = t.measure(func() tally { return paced(perSecond, t.length, sequence, p.read) })
		t.audit(p, keys, 0)
		return err
	}
}

// overhead is the hot-hit loop with a slice in place of a cache.
func overhead(t *trial) error {
	values := span(0, hotKeys, func(i int) product { return products.build(i, 0) })
	key, glance := standard.keys.key, products.glance
	l := &loop{callers: 2, sequence: uniform(hotKeys), ops: []op{func(i int) (int64, error) { return glance(values[key(i)], i) }}}
	if err := l.warm(t.length / 5); err != nil {
		return err
	}
	_, err := t.measure(func() tally { return l.run(t.length) })
	t.figures.drop(localShare, loads, redisCPU, commands)
	return err
}

func (t *trial) measureLoop(p *pod, keys int, l *loop) error {
	if err := l.warm(t.length / 5); err != nil {
		return err
	}
	_, err := t.measure(func() tally { return l.run(t.length) })
	t.audit(p, keys, 0)
	return err
}

// spareKeys are read before a pass over the given keys, so that the connections stand and the scripts are loaded.
func spareKeys(keys, callers int) int { return max(keys/20, callers) }

// redisHits has a new client read each key once, so that no library can answer locally.
func redisHits(keys, callers int) scenario {
	return func(t *trial) error {
		keys := t.scaled(keys)
		p, err := t.openStocked(keys + spareKeys(keys, callers))
		if err != nil {
			return err
		}
		return t.measurePass(p, keys, callers, 0)
	}
}

// fills reads each key once, with nothing cached and a source that answers at once.
func fills(keys, callers int) scenario {
	return func(t *trial) error {
		keys := t.scaled(keys)
		p, err := t.open()
		if err != nil {
			return err
		}
		return t.measurePass(p, keys, callers, keys)
	}
}

func (t *trial) measurePass(p *pod, keys, callers, wantLoads int) error {
	if err := once(callers, keys, keys+spareKeys(keys, callers), p.read).err; err != nil {
		return err
	}
	_, err := t.measure(func() tally { return once(callers, 0, keys, p.read) })
	t.requireRedis()
	t.audit(p, keys, wantLoads)
	return err
}

func (t *trial) requireRedis() {
	if share := t.figures[localShare]; share > 0.01 {
		t.fault("%s of the reads did not go to Redis", columns[localShare].format(share))
	}
}

// batches has one caller of a new client read each key once. An operation is a key, and a latency is a batch's.
func batches(size, keys int, cached bool) scenario {
	return func(t *trial) error {
		keys := t.scaled(keys)
		size := min(size, keys)
		keys -= keys % size
		end := keys + t.scaled(300)
		open, wantLoads := t.open, keys
		if cached {
			open, wantLoads = func() (*pod, error) { return t.openStocked(end) }, 0
		}
		p, err := open()
		if err != nil {
			return err
		}
		if err := p.readMany(keys, end); err != nil {
			return err
		}
		_, err = t.measure(func() tally {
			defer t.watchStalls()()
			done := once(1, 0, keys/size, p.batches(size, keys))
			done.ops = keys
			return done
		})
		t.requireRedis()
		t.audit(p, keys, wantLoads)
		return err
	}
}

// watchStalls, in a row that asks for it, has another client send a PING every millisecond until stop is called.
func (t *trial) watchStalls() (stop func()) {
	if !t.entrant.watchStalls {
		return func() {}
	}
	var pings tally
	var wg sync.WaitGroup
	stopped := make(chan struct{})
	wg.Go(func() {
		for {
			pings.timed(t.server.ping, 0)
			select {
			case <-stopped:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	return func() {
		close(stopped)
		wg.Wait()
		t.figures[longestStall] = quantile(pings.latencies, 1)
		t.countFailures(pings)
	}
}
