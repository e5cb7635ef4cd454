package executor

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/lib/subset"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// reloadPauses come before each new try of a load that the store refused as too
// old. Together they give a lagging replica half a second, for which callers wait.
var reloadPauses = [...]time.Duration{20 * time.Millisecond, 50 * time.Millisecond, 130 * time.Millisecond, 300 * time.Millisecond}

// A stack trace prints each frame's arguments, and one of them is the key.
var frameArguments = regexp.MustCompile(`(?m)\([^()]*\)$`)

// job runs the flights that one caller started, whether or not that caller stays.
type job[K comparable, V, T any] struct {
	*Executor[K, V, T]
	values context.Context
	// outer is the load whose loader is the caller, if any.
	outer   *loadContext
	loader  Loader[K, V]
	started []*flight[K, V, T]
	// leaseDeadline is when the job stops waiting for other processes.
	leaseDeadline time.Time
	lenders       lenders
}

func (j *job[K, V, T]) start() { j.miss(j.started) }

// miss takes flights to their end. A flight that must wait for somebody comes
// back here later, on another goroutine, so overlapping batches cannot deadlock.
func (j *job[K, V, T]) miss(flights []*flight[K, V, T]) {
	// 1. Claim the leases. This also takes the tickets that the fills will be checked against.
	unclaimed, _ := partition(flights, func(f *flight[K, V, T]) bool { return f.found.NeedsLoad() && f.found.Lease.State == LeaseFree })
	j.coordinate(Coordinator[V, T].Claim, unclaimed)

	// 2. Finish the keys that need no load after all.
	done, flights := partition(flights, j.needsNoLoad)
	j.finish(done)

	// 3. Set aside the keys that must wait, and those past the size of a batch.
	if flights = j.splitOff(j.awaitTurns(j.awaitLeases(flights))); len(flights) == 0 {
		return
	}

	// 4. Take a slot in the region's bulkhead and in the client's.
	held, err := j.acquire()
	if err != nil {
		for _, f := range flights {
			f.answer.err, f.ending = err, aborted
		}
		j.cfg.Counters.Refusals.Add(int64(len(flights)))
		j.finish(flights)
		return
	}

	// 5. Call the loader.
	l := j.begin(flights)
	if !l.run(held) {
		return // it failed, and has finished its flights
	}

	// 6. Record the fills. The store refuses those that were invalidated since step 1.
	j.record(l)

	// 7. Release the leases and wake the callers, but load again what came back too old.
	tooOld, flights := partition(flights, func(f *flight[K, V, T]) bool {
		return f.answer.Fill == FillBelowFloor && f.reloads < len(reloadPauses)
	})
	j.finish(flights)
	if len(tooOld) > 0 {
		j.group.tasks.Go(func() { j.reload(tooOld) })
	}
}

// needsNoLoad finds a key that is cached by now, or a refresh that cannot have the lease.
func (j *job[K, V, T]) needsNoLoad(f *flight[K, V, T]) bool {
	found, theirs := &f.found, f.found.Lease.State == LeaseTheirs
	if theirs && found.State == Stale || f.refresh && (theirs && found.State == Missing || found.State == Unavailable) {
		f.ending = deferred
		return true
	}
	return j.cached(found, &f.answer)
}

// awaitLeases sets aside the flights whose keys another process is loading, and returns the others.
func (j *job[K, V, T]) awaitLeases(flights []*flight[K, V, T]) []*flight[K, V, T] {
	leased, flights := partition(flights, func(f *flight[K, V, T]) bool {
		return f.found.Lease.State == LeaseTheirs && !f.found.Lease.Paused && j.coordinator != nil && time.Now().Before(j.leaseDeadline)
	})
	if len(leased) > 0 {
		j.group.tasks.Go(func() {
			life, found := j.group.tasks.Context(), foundBy(leased)
			j.coordinator.Await(life, found, j.leaseDeadline, func(ready []int) {
				for _, i := range ready {
					leased[i].found = found[i]
				}
				j.group.tasks.Go(func() { j.miss(subset.Pick(leased, ready)) })
			})
		})
	}
	return flights
}

// awaitTurns sets aside the flights that queue behind an earlier load of their key, and returns the others.
func (j *job[K, V, T]) awaitTurns(flights []*flight[K, V, T]) []*flight[K, V, T] {
	queued, flights := partition(flights, j.enqueue)
	if len(queued) > 0 {
		j.group.tasks.Go(func() {
			for _, f := range queued {
				<-f.previous
			}
			j.miss(queued)
		})
	}
	return flights
}

// splitOff returns as many flights as one loader call may have, and starts the others apart.
func (j *job[K, V, T]) splitOff(flights []*flight[K, V, T]) []*flight[K, V, T] {
	size := j.cfg.MaxBatchSize
	if size == 0 || len(flights) <= size {
		return flights
	}
	for part := range slices.Chunk(flights[size:], size) {
		j.group.tasks.Go(func() { j.miss(part) })
	}
	return flights[:size]
}

func (j *job[K, V, T]) record(l *load[K, V, T]) {
	for i := range l.fills {
		l.fills[i].TTL, l.fills[i].Declined = max(l.ttlOf(i), 0), l.ttlOf(i) == declined
	}
	recorded := j.store.Record(l.fills)
	for i, f := range l.flights {
		fill, r, a := &l.fills[i], &recorded[i], &f.answer
		*a = answer[V]{Result: Result[V]{Outcome: OutcomeLoaded, Fill: r.Outcome, Stored: r.Outcome == FillStored}}
		if f.found.Ticket = r.Ticket; f.found.State == Unavailable {
			a.Outcome = OutcomeBypassed
		}
		switch {
		case r.Err != nil:
			a.Outcome, a.err = OutcomeFailed, r.Err
		case fill.Absent:
			a.err = l.absent
		default:
			a.Value = r.Value
		}
		// A value that the store cannot encode, it may not be able to copy either.
		if fill.Declined || r.Outcome == FillUnencodable && r.Err == nil {
			f.ending = private
		}
	}
}

// fail ends the flights of a load that failed.
func (j *job[K, V, T]) fail(l *load[K, V, T], err error) {
	if panicked, ok := errors.AsType[*PanicError](err); ok {
		j.log.Entry("fencecache: a loader panicked", l.flights[0].id, slog.String("stack", string(frameArguments.ReplaceAll(panicked.Stack, nil))))
	}
	// A permanent error drops a stale value. A transient one pauses its refreshes, if it can be served meanwhile.
	drop, servesStale := !transient(err), j.cfg.BackgroundRefresh || !j.cfg.DisableStaleFallback
	var fills []Fill[V, T]
	for i, f := range l.flights {
		if f.answer = (answer[V]{err: err}); l.ttlOf(i) == declined {
			f.ending = private
		}
		if f.found.State == Stale && (drop || servesStale && l.life.Err() == nil) {
			fills = append(fills, Fill[V, T]{Ticket: f.found.Ticket, Absent: drop, Declined: drop, Failed: !drop})
		}
	}
	j.store.Record(fills)
	j.finish(l.flights)
}

// reload gives a lagging source a moment. It claims again, because the
// invalidation that made the value too old has also voided the tickets.
func (j *job[K, V, T]) reload(flights []*flight[K, V, T]) {
	tasks.Sleep(j.group.tasks.Context(), reloadPauses[flights[0].reloads])
	for _, f := range flights {
		f.reloads, f.answer, f.ending = f.reloads+1, answer[V]{}, shared
	}
	stored, _ := partition(flights, func(f *flight[K, V, T]) bool { return f.found.NeedsLoad() })
	j.coordinate(Coordinator[V, T].Claim, stored)
	j.miss(flights)
}
