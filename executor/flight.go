package executor

import (
	"sync/atomic"
	"time"
	"unsafe"
)

// flight is this process's one attempt to get a key, shared by its callers.
type flight[K comparable, V, T any] struct {
	id      string
	key     K
	job     *job[K, V, T]
	done    chan struct{}
	waiters atomic.Int32
	// running is the load, once it has begun.
	running atomic.Pointer[loadContext]

	// Executor.mu guards these. ticket is that of the running load. previous is closed
	// when the key's earlier flight ends, and queued is whether this one was made to wait for that.
	ticket   *T
	previous <-chan struct{}
	queued   bool
	joined   bool // by a second caller

	// These belong to the job until done is closed.
	found   Found[V, T]
	refresh bool
	reloads int
	ending  ending
	// The caller who started the flight gets answer's value, and the others a clone of detached.
	answer   answer[V]
	detached *V
}

// ending says who gets a flight's answer.
type ending uint8

const (
	shared   ending = iota // the callers whom the store allows
	private                // only the caller whose loader ran
	aborted                // all callers: it is an error that came before any load
	deferred               // nobody: the refresh was left to another process
)

// wait is a caller's key, by its index, and the flight that will answer it.
type wait[K comparable, V, T any] struct {
	index   int
	flight  *flight[K, V, T]
	started bool // by this caller
}

// dispatch answers the keys that need no load, and joins or starts a flight for each of the others.
func (r *reader[K, V, T]) dispatch(keys []K, found []Found[V, T], answers []answer[V]) (waits []wait[K, V, T]) {
	var j *job[K, V, T]
	for i := range found {
		seen, w := &found[i], wait[K, V, T]{index: i}
		if !r.cached(seen, &answers[i]) {
			if j == nil {
				j = r.newJob()
			}
			switch err := r.join(j, keys[i], seen, &w); {
			case err != nil:
				r.cfg.Counters.Refusals.Add(1)
				answers[i] = r.fallBack(seen, &seen.Ticket, err)
			case w.flight == nil || w.flight.refresh && w.started && r.cfg.BackgroundRefresh:
				answers[i] = stale(seen, seen.Lease.StaleOutcome())
			default:
				if waits = append(waits, w); j.outer != nil {
					w.flight.job.lenders.add(j.outer)
				}
			}
		}
		if r.missRate.note(w.started && seen.State == Missing); w.started {
			j.started, seen.Lease = append(j.started, w.flight), Lease{}
		}
	}
	if j != nil && len(j.started) > 0 {
		r.group.tasks.Go(j.start)
	}
	if r.coordinator != nil {
		r.coordinator.Release(found) // the leases that no flight took over
	}
	return waits
}

// join finds or starts the key's flight. It finds none for a stale value whose refresh is under way.
func (r *reader[K, V, T]) join(j *job[K, V, T], key K, seen *Found[V, T], w *wait[K, V, T]) error {
	if j.outer.isWithin(r.bulkhead, seen.ID) {
		return ErrRecursiveLoad
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f, nested := r.flights[seen.ID], j.outer != nil
	switch {
	case seen.Lease.State == LeaseOurs: // any other flight waits for this lease
	case seen.State == Stale && (f != nil || seen.Lease.State == LeaseTheirs):
		return nil
	case f == nil || r.unshared:
	case nested && f.queued && f.ticket == nil: // it may be queued behind the very load that asks
	case f.ticket == nil || r.store.MayShare(*f.ticket, seen.Ticket):
		if int(f.waiters.Load()) >= r.cfg.MaxWaitersPerKey {
			return ErrTooManyWaiters
		}
		if f.waiters.Add(1); nested {
			f.previous = nil
		}
		w.flight, f.joined = f, true
		return nil
	}
	if r.inFlight >= r.cfg.MaxKeysInFlight {
		return ErrTooManyKeys
	}
	w.started, w.flight = true, &flight[K, V, T]{
		id: seen.ID, key: r.store.DetachKey(key), job: j, done: make(chan struct{}), found: *seen, refresh: seen.State == Stale,
	}
	if f != nil && !nested && !r.unshared {
		w.flight.previous = f.done
	}
	w.flight.waiters.Store(1)
	r.flights[seen.ID], r.inFlight = w.flight, r.inFlight+1
	return nil
}

func (r *reader[K, V, T]) newJob() *job[K, V, T] {
	j := &job[K, V, T]{Executor: r.Executor, values: r.ctx, outer: loadOf(r.ctx), loader: r.loader}
	wait := r.cfg.LeaseWait
	if r.cfg.DisableLeaseWait || r.unshared {
		wait = 0
	} else if deadline, ok := r.ctx.Deadline(); ok && j.outer != nil {
		// The lease's holder may itself wait for the outer load, so half of the time is kept for loading.
		wait = min(wait, time.Until(deadline)/2)
	}
	j.leaseDeadline = time.Now().Add(wait)
	return j
}

// enqueue reports whether a flight must wait, once, for its key's previous flight. With no
// entry to compare, callers cannot tell whether a running load is too old for them. They
// share the next one, which waits so that a key has one source call at a time.
func (e *Executor[K, V, T]) enqueue(f *flight[K, V, T]) bool {
	if f.found.Version != "" || f.queued {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	f.queued = f.previous != nil && f.ticket == nil
	return f.queued
}

// finish releases the flights' leases and wakes their callers.
func (e *Executor[K, V, T]) finish(flights []*flight[K, V, T]) {
	if len(flights) == 0 {
		return
	}
	e.coordinate(Coordinator[V, T].Release, flights)
	e.mu.Lock()
	for _, f := range flights {
		if e.flights[f.id] == f {
			delete(e.flights, f.id)
		}
	}
	e.inFlight -= len(flights)
	e.mu.Unlock()
	for _, f := range flights {
		if f.joined && f.ending == shared && f.answer.err == nil {
			f.detached = new(e.store.Detach(f.answer.Value))
		}
		close(f.done)
	}
}

// coordinate passes what the flights have found through a method of the coordinator.
func (e *Executor[K, V, T]) coordinate(method func(Coordinator[V, T], []Found[V, T]), flights []*flight[K, V, T]) {
	if e.coordinator == nil || len(flights) == 0 {
		return
	}
	if len(flights) == 1 { // most are, and need no copy
		method(e.coordinator, unsafe.Slice(&flights[0].found, 1))
		return
	}
	found := foundBy(flights)
	method(e.coordinator, found)
	for i, f := range flights {
		f.found = found[i]
	}
}

func foundBy[K comparable, V, T any](flights []*flight[K, V, T]) []Found[V, T] {
	found := make([]Found[V, T], len(flights))
	for i, f := range flights {
		found[i] = f.found
	}
	return found
}

// partition returns the flights that match, and the others.
func partition[F any](flights []F, matches func(F) bool) (yes, no []F) {
	for i, f := range flights {
		side := &no
		if matches(f) {
			side = &yes
		}
		if len(*side) == i { // all alike so far, which needs no copy
			*side = flights[: i+1 : i+1]
		} else {
			*side = append(*side, f)
		}
	}
	return yes, no
}
