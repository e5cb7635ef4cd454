package main

import (
	"fmt"
	"runtime"
	"time"
)

// A trial is one turn of one entrant, with clients and keys of its own.
type trial struct {
	*runner
	entrant entrant
	url     string
	// prefix starts every Redis key.
	prefix string
	length time.Duration
	// timeout is the CommandTimeout of the next fencecache client.
	timeout time.Duration
	source  source
	stock   *stock
	pods    []*pod

	figures figures
	faults  []string
}

// A stock is a set of entries that an entrant's later turns may read again.
type stock struct {
	prefix string
	filled time.Time
}

// stockLife keeps a stock well within fencecache's default soft TTL.
const stockLife = 18 * time.Second

func (t *trial) play() error {
	defer t.closePods()
	return t.entrant.run(t)
}

// open gives a new client, with nothing in its local cache.
func (t *trial) open() (*pod, error) {
	p, err := t.entrant.open(t)
	if err == nil {
		t.pods = append(t.pods, p)
	}
	return p, err
}

func (t *trial) closePods() {
	for _, p := range t.pods {
		p.close()
	}
	t.pods = nil
}

// scaled applies -scale to a number of keys.
func (t *trial) scaled(keys int) int { return max(int(float64(keys)*t.scale), min(keys, 8)) }

// fill puts keys 0 to n-1 in Redis, through a client that it closes.
func (t *trial) fill(n int) error {
	// After a timeout fencecache would carry on without Redis, and leave keys out.
	t.timeout = adminTimeout
	p, err := t.open()
	t.timeout = t.commandTimeout
	if err != nil {
		return err
	}
	defer t.closePods()
	return p.fill(n)
}

// openStocked gives a new client for which Redis holds keys 0 to n-1. They are only to be read.
func (t *trial) openStocked(n int) (*pod, error) {
	if time.Since(t.stock.filled) > stockLife {
		*t.stock = stock{prefix: t.prefix, filled: time.Now()}
		if err := t.fill(n); err != nil {
			return nil, err
		}
	}
	t.prefix = t.stock.prefix
	return t.open()
}

// fault makes the entrant's figures invalid.
func (t *trial) fault(format string, args ...any) {
	t.faults = append(t.faults, fmt.Sprintf(format, args...))
}

// counters are the running totals that a measurement takes the difference of.
type counters struct {
	redis     usage
	memory    runtime.MemStats
	loads     int64
	localHits float64
}

func (t *trial) readCounters(c *counters) {
	runtime.ReadMemStats(&c.memory)
	c.loads = t.source.calls.Load()
	for _, p := range t.pods {
		if p.localHits != nil {
			c.localHits += p.localHits()
		}
	}
}

// measure records the figures of work. All that lies outside it is set-up.
func (t *trial) measure(work func() tally) (done tally, err error) {
	var before, after counters
	runtime.GC()
	if err := t.profiler.start(); err != nil {
		return done, err
	}
	if before.redis, err = t.server.usage(); err != nil {
		return done, err
	}
	t.readCounters(&before)
	start := time.Now()
	done = work()
	elapsed := time.Since(start)
	t.readCounters(&after)
	if after.redis, err = t.server.usage(); err != nil {
		return done, err
	}

	f, ops := t.figures, float64(done.ops)
	f[throughput] = ops / elapsed.Seconds()
	f[timePerOp] = float64(elapsed) / ops
	f[p50], f[p99] = quantile(done.latencies, 0.5), quantile(done.latencies, 0.99)
	f[allocations] = float64(after.memory.Mallocs-before.memory.Mallocs) / ops
	f[allocated] = float64(after.memory.TotalAlloc-before.memory.TotalAlloc) / ops
	f[redisCPU] = (after.redis.cpu - before.redis.cpu) / ops
	f[commands] = (after.redis.commands - before.redis.commands) / ops
	f[loads] = float64(after.loads - before.loads)
	if t.entrant.library == ours {
		f[localShare] = (after.localHits - before.localHits) / ops
	} else {
		// The peers do not count their local hits, but each of their other reads looks a key up in Redis.
		f[localShare] = max(0, 1-(after.redis.lookups-before.redis.lookups)/ops)
	}
	t.countFailures(done)
	return done, t.profiler.stop()
}

func (t *trial) countFailures(done tally) {
	t.figures[failures] += float64(done.failed)
	if done.err != nil {
		t.fault("%d of %d operations failed: %v", done.failed, done.ops, done.err)
	}
}

// audit checks that the measurement called the source as often as it should
// have. It then reads a sample of the n keys, which must be cached and right in every field.
func (t *trial) audit(p *pod, n, wantLoads int) {
	if got := int(t.figures[loads]); got != wantLoads {
		t.fault("%d source calls instead of %d", got, wantLoads)
	}
	before, sample := t.source.calls.Load(), min(n, 16)
	t.countFailures(once(1, 0, sample, func(i int) (int64, error) { return p.verify(i * n / sample) }))
	if missing := t.source.calls.Load() - before; missing > 0 {
		t.fault("%d of %d sampled keys were not cached", missing, sample)
	}
}
