package main

import (
	"runtime"
	"sync"
	"time"
)

// redisMemory measures what that many entries add to Redis, with all their helper keys.
func redisMemory(entries int) scenario {
	return func(t *trial) error {
		entries := t.scaled(entries)
		before, err := t.server.usage()
		if err != nil {
			return err
		}
		if err := t.fill(entries); err != nil {
			return err
		}
		after, err := t.server.usage()
		if err != nil {
			return err
		}
		t.figures[entryMemory] = (after.memory - before.memory) / float64(entries)
		t.figures[loads] = float64(t.source.calls.Load())
		p, err := t.open()
		if err != nil {
			return err
		}
		t.audit(p, entries, entries)
		return nil
	}
}

func liveHeap() float64 {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// nearHeap measures what a client's heap grows by when it is offered more
// values than its near cache can hold: their data alone is above the default limit.
func nearHeap(valueBytes int) scenario {
	return func(t *trial) error {
		const size = 100
		keys := t.scaled(defaultLocalBytes * 11 / 10 / valueBytes)
		p, err := t.open()
		if err != nil {
			return err
		}
		if err := p.readMany(keys, keys+t.scaled(size)); err != nil {
			return err
		}
		before, batch := liveHeap(), p.batches(size, keys)
		t.countFailures(once(4, 0, (keys+size-1)/size, thrice(batch)))
		t.figures[heap] = liveHeap() - before
		t.figures[heapOverLimit] = t.figures[heap] / defaultLocalBytes
		return nil
	}
}

// churn reads a window of keys that moves on by 2,000 new ones a second, with 500
// invalidations a second. The heap in the last quarter is compared with that in the second.
func churn(t *trial) error {
	const stretches, newPerSecond = 20, 2000
	window, length := t.scaled(20_000), t.churn/stretches
	p, err := t.open()
	if err != nil {
		return err
	}
	sequence, heaps := uniform(window), make([]float64, 0, stretches)
	base, start := liveHeap(), now()
	moved := func(i int) int { return i + int((now()-start)*newPerSecond/time.Second) }
	readers := &loop{callers: 16, sequence: sequence, untimed: 100, ops: []op{func(i int) (int64, error) { return p.read(moved(i)) }}}
	var reads int
	for range stretches {
		var writes tally
		var writing sync.WaitGroup
		writing.Go(func() {
			writes = paced(500, length, sequence, func(i int) (int64, error) { return 0, p.invalidate(moved(i)) })
		})
		done := readers.run(length)
		writing.Wait()
		done.merge(writes)
		reads += done.ops - writes.ops
		t.countFailures(done)
		done.latencies, writes.latencies = nil, nil
		heaps = append(heaps, liveHeap()-base)
	}
	t.figures[throughput] = float64(reads) / (now() - start).Seconds()
	t.figures[heap] = quantile(heaps[3*stretches/4:], 0.5)
	t.figures[heapGrowth] = t.figures[heap] / quantile(heaps[stretches/4:stretches/2], 0.5)
	t.figures[goroutines] = float64(runtime.NumGoroutine())
	t.figures[loads] = float64(t.source.calls.Load())
	return nil
}
