package executor

import (
	"context"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// A claim that is neither won nor lost is made again: the entry turned out to
// be unusable only once it had come back. After this many, the flight loads anyway.
const maxClaims = 3

// job runs the flights that one caller started, whether or not that caller stays.
type job[K comparable, V any] struct {
	*Executor[K, V]
	values context.Context
	parent *load
	loader Loader[K, V]
	// leaseDeadline is when the job stops waiting for other pods.
	leaseDeadline mono.Time

	lenders lenders
}

// step is what a flight does next.
type step uint8

const (
	stepFinish step = iota
	stepClaim
	stepLoad
	stepAwaitLease
	stepAwaitFlight
	steps
)

// run takes flights to their end. What it can load, it loads before it waits
// for anybody, so overlapping batches cannot deadlock.
func (j *job[K, V]) run(flights []*flight[K, V]) {
	var ready, leased []*flight[K, V]
	for len(flights) > 0 {
		var by [steps][]*flight[K, V]
		for _, f := range flights {
			next := j.next(f)
			by[next] = append(by[next], f)
		}
		j.finish(by[stepFinish])
		ready, leased = append(ready, by[stepLoad]...), append(leased, by[stepAwaitLease]...)
		if behind := by[stepAwaitFlight]; len(behind) > 0 {
			j.group.Go(func() { j.loadInTurn(behind) })
		}
		if flights = by[stepClaim]; len(flights) > 0 {
			j.claim(flights)
		}
	}
	if len(leased) == 0 {
		j.loadAll(ready)
		return
	}
	if now := ready; len(now) > 0 {
		j.group.Go(func() { j.loadAll(now) })
	}
	j.await(leased)
}

// await runs each flight again when another pod's lease on its key has ended.
func (j *job[K, V]) await(flights []*flight[K, V]) {
	pick := func(indexes []int) []*flight[K, V] {
		picked := make([]*flight[K, V], len(indexes))
		for n, i := range indexes {
			picked[n] = flights[i]
		}
		return picked
	}
	life := j.group.Context()
	rest, err := j.coordinator.Await(life, itemsOf(flights), j.leaseDeadline, func(freed []int) {
		j.group.Go(func() { j.run(pick(freed)) })
	})
	if err != nil {
		j.abort(pick(rest), context.Cause(life))
	}
}

// leaseWait leaves a nested load time to run: the lease's holder may itself be
// waiting for a lease that the outer load holds.
func (j *job[K, V]) leaseWait() time.Duration {
	if j.parent != nil {
		if deadline, ok := j.values.Deadline(); ok {
			return min(j.cfg.LeaseWait, time.Until(deadline)/2)
		}
	}
	return j.cfg.LeaseWait
}

func (j *job[K, V]) next(f *flight[K, V]) step {
	it, seen := &f.item, &f.item.Seen
	if settle(it) {
		j.rest(f, basis{asOf: seen.AsOf, lagging: true})
		return stepFinish
	}
	contended := j.coordinator != nil && seen.Leased()
	switch {
	case it.Holding():
		return stepLoad
	case f.refresh && (contended || seen.Status == model.Unavailable), seen.Detail == model.Stale && contended:
		f.deferred = true
		return stepFinish
	case !seen.NeedsLoad():
		// With no observation, callers cannot tell whether a running load is
		// too old for them. They share the next one, which waits its turn.
		if f.before != nil {
			return stepAwaitFlight
		}
		return stepLoad
	case contended:
		if f.claims = 0; mono.Now() < j.leaseDeadline {
			return stepAwaitLease
		}
		return stepLoad
	case seen.Detail == model.Uncacheable || f.claims == maxClaims:
		return stepLoad
	case j.coordinator != nil || f.claims == 0 && seen.Status == model.Miss:
		return stepClaim
	}
	return stepLoad
}

func (j *job[K, V]) claim(flights []*flight[K, V]) {
	for _, f := range flights {
		f.claims++
	}
	if j.coordinator != nil {
		j.coordinator.Claim(itemsOf(flights))
	} else {
		j.store.Observe(itemsOf(flights), false)
	}
}

func (j *job[K, V]) loadInTurn(flights []*flight[K, V]) {
	for _, f := range flights {
		<-f.before.done
	}
	j.loadAll(flights)
}

// loadAll makes one loader call, or several at once if the region splits batches.
func (j *job[K, V]) loadAll(flights []*flight[K, V]) {
	if size := j.cfg.MaxBatchSize; size > 0 && len(flights) > size {
		for part := range slices.Chunk(flights[size:], size) {
			j.group.Go(func() { j.load(part) })
		}
		flights = flights[:size]
	}
	if len(flights) > 0 {
		j.load(flights)
	}
}
