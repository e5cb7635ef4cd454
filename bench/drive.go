package main

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// An op does one thing to key number i. A read gives the version that it found.
type op func(i int) (version int64, err error)

// A tally is what some callers did. Each caller keeps its own, so that they share nothing while they run.
type tally struct {
	ops, failed, old int
	// err is one of the failures.
	err error
	// latencies are in nanoseconds.
	latencies []float64
}

func (t *tally) fail(err error) {
	if errors.Is(err, errOldRead) {
		t.old++
		return
	}
	t.failed++
	t.err = err
}

func (t *tally) merge(other tally) {
	t.ops += other.ops
	t.failed += other.failed
	t.old += other.old
	t.latencies = append(t.latencies, other.latencies...)
	if other.err != nil {
		t.err = other.err
	}
}

var epoch = time.Now()

// now reads only the monotonic clock, at half the cost of time.Now.
func now() time.Duration { return time.Since(epoch) }

// clockCost is what a pair of readings measures with nothing between them.
var clockCost = func() float64 {
	gaps := make([]float64, 1001)
	for i := range gaps {
		start := now()
		gaps[i] = float64(now() - start)
	}
	return quantile(gaps, 0.5)
}()

// timed runs one op, records its latency, and returns when it ended.
func (t *tally) timed(do op, i int) time.Duration {
	start := now()
	_, err := do(i)
	end := now()
	t.ops++
	t.latencies = append(t.latencies, max(0, float64(end-start)-clockCost))
	if err != nil {
		t.fail(err)
	}
	return end
}

// together starts the callers at the same moment, and adds up what they did.
func together(callers int, work func(caller int) tally) (sum tally) {
	tallies := make([]tally, callers)
	gate := make(chan struct{})
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			<-gate
			tallies[caller] = work(caller)
		})
	}
	close(gate)
	wg.Wait()
	for _, t := range tallies {
		sum.merge(t)
	}
	return sum
}

// once does each key from lo up to hi once. It times every op, so it is for ops that cross the network.
func once(callers, lo, hi int, do op) tally {
	return together(callers, func(caller int) tally {
		t := tally{latencies: make([]float64, 0, (hi-lo)/callers+1)}
		for i := lo + caller; i < hi; i += callers {
			t.timed(do, i)
		}
		return t
	})
}

// A loop has each caller go round a sequence of keys as fast as it can.
type loop struct {
	callers int
	// ops are dealt out to the callers in turn.
	ops      []op
	sequence []int32
	// untimed is the number of ops between two timed ones. Only those read the clock.
	untimed int
}

// warm runs the loop unmeasured, and spaces the timed ops so that the clock takes under 1% of the time.
func (l *loop) warm(d time.Duration) error {
	const spacing, mostUntimed = 20 * time.Microsecond, 500
	l.untimed = 0
	start := now()
	done := l.run(d)
	l.untimed = min(int(spacing*time.Duration(done.ops)/(now()-start)), mostUntimed)
	return done.err
}

func (l *loop) run(d time.Duration) tally {
	deadline := now() + d
	return together(l.callers, func(caller int) (t tally) {
		do, sequence, untimed := l.ops[caller%len(l.ops)], l.sequence, l.untimed
		at := rand.IntN(len(sequence) - untimed)
		for t.timed(do, int(sequence[at])) < deadline {
			for _, i := range sequence[at+1 : at+1+untimed] {
				if _, err := do(int(i)); err != nil {
					t.fail(err)
				}
			}
			t.ops += untimed
			if at += untimed + 1; at+untimed >= len(sequence) {
				at = 0
			}
		}
		return t
	})
}

// paced starts ops at a steady average rate, however long earlier ones take.
// The arrivals are random, and the same on every call.
func paced(perSecond int, d time.Duration, sequence []int32, do op) (sum tally) {
	random := seeded()
	arrivals := make([]time.Duration, max(1, int(d.Seconds()*float64(perSecond))))
	for i := range arrivals {
		arrivals[i] = time.Duration(random.Int64N(int64(d)))
	}
	slices.Sort(arrivals)

	var wg sync.WaitGroup
	var mu sync.Mutex
	start := now()
	for n, arrival := range arrivals {
		time.Sleep(start + arrival - now())
		wg.Go(func() {
			var t tally
			t.timed(do, int(sequence[n%len(sequence)]))
			mu.Lock()
			defer mu.Unlock()
			sum.merge(t)
		})
	}
	time.Sleep(start + d - now())
	wg.Wait()
	return sum
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// A distribution gives a sequence of key numbers below keys, the same on every call.
type distribution func(keys int) []int32

func uniform(keys int) []int32 {
	random := rand.New(rand.NewPCG(3, 4))
	return draw(keys, func() uint64 { return random.Uint64N(uint64(keys)) })
}

// zipf has the exponent 1.1.
func zipf(keys int) []int32 {
	return draw(keys, rand.NewZipf(seeded(), 1.1, 1, uint64(keys-1)).Uint64)
}

func draw(keys int, next func() uint64) []int32 {
	sequence := make([]int32, max(16*keys, 1<<12))
	for i := range sequence {
		sequence[i] = int32(next())
	}
	return sequence
}
