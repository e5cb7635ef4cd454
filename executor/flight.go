package executor

import (
	"sync/atomic"

	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// flight is this process's one attempt to get a key, shared by its callers.
// Until done is closed, item belongs to the goroutine that runs the flight.
type flight[K comparable, V any] struct {
	item    model.Item[K, V]
	job     *job[K, V]
	done    chan struct{}
	waiters atomic.Int32

	refresh bool
	// deferred means that the refresh was left to somebody else.
	deferred bool
	// before is the key's previous flight, if that was still running.
	before  *flight[K, V]
	claims  int
	reloads int

	// basis is zero until the load begins. Executor.mu guards it until done.
	basis basis
}

// basis is what a flight's result rests on.
type basis struct {
	// asOf is when the load began, or when the read that hit was sent.
	asOf mono.Time
	// token is the observation that the load began under.
	token string
	// lagging is whether the loader was told that its replica may lag.
	lagging bool
}

// serves reports whether a caller may have the result. Plain single-flight would break the promise:
//
//  1. Reader A: starts a load, and reads the old value.
//  2. Writer: commits and invalidates.
//  3. Reader B: starts, joins A's load, and gets the old value.
//
// So B must have started before the load, or have seen for itself that the
// load's observation still stands.
func (b basis) serves(start mono.Time, seen *model.Sighting) bool {
	if seen.Lagging && !b.lagging {
		return false
	}
	return start < b.asOf || b.token != "" && b.token == seen.Entry.Token && b.lagging == seen.Lagging
}

// board finds each item a flight to wait for, unless it has an answer without one.
func (r *reader[K, V]) board(items []*model.Item[K, V]) []seat[K, V] {
	if len(items) == 0 {
		return nil
	}
	j := &job[K, V]{Executor: r.Executor, values: r.ctx, parent: loadOf(r.ctx), loader: r.loader}
	seats := make([]seat[K, V], 0, len(items))
	var started []*flight[K, V]
	var refused []*model.Item[K, V]
	for _, it := range items {
		f, first, err := r.flightFor(it, j)
		if first {
			started = append(started, f)
		}
		if first && it.Seen.Status == model.Miss {
			r.coldness.colder()
		} else {
			r.coldness.warmer()
		}
		switch {
		case err != nil:
			r.cfg.Stats.Refusals.Add(1)
			r.failOrFallBack(it, err)
			refused = append(refused, it)
		case f == nil || first && f.refresh && r.cfg.BackgroundRefresh:
			serveStale(it, model.OutcomeRefreshDeferred)
		default:
			seats = append(seats, seat[K, V]{it, f})
		}
	}
	if len(started) > 0 {
		if len(seats) > 0 && j.parent != nil {
			j.lenders.add(j.parent)
		}
		j.leaseDeadline = mono.Now().Add(j.leaseWait())
		r.group.Go(func() { j.run(started) })
	}
	if len(refused) > 0 {
		r.release(refused)
	}
	return seats
}

// flightFor joins or starts a flight. It returns none for a stale item whose refresh is under way.
func (r *reader[K, V]) flightFor(it *model.Item[K, V], j *job[K, V]) (f *flight[K, V], first bool, err error) {
	if r.loading(j.parent, it.Key) {
		return nil, false, ErrRecursiveLoad
	}
	stale := it.Seen.Detail == model.Stale
	r.mu.Lock()
	defer r.mu.Unlock()
	running := r.flights[it.Key]
	if j.parent != nil && running != nil && running.basis.asOf == 0 && running.before != nil && !stale {
		running = nil // its batch may be waiting its turn behind the very load that is asking
	}
	if !stale {
		running.offer(j.parent)
	}
	switch {
	case it.Holding(): // everybody else waits for this lease
	case stale && (running != nil || it.Seen.Leased()):
		return nil, false, nil
	case running != nil && (running.basis.asOf == 0 || running.basis.serves(r.start, &it.Seen)):
		if int(running.waiters.Load()) >= r.cfg.MaxWaitersPerKey {
			return nil, false, ErrTooManyWaiters
		}
		running.waiters.Add(1)
		return running, false, nil
	}
	if r.inFlight >= r.cfg.MaxKeysInFlight {
		return nil, false, ErrTooManyKeys
	}
	f = &flight[K, V]{job: j, done: make(chan struct{}), refresh: stale, before: running}
	f.item.Adopt(it)
	f.item.Seen = it.Seen
	f.item.Attempt, f.item.Claim = it.Attempt, it.Claim
	it.Attempt, it.Claim = "", model.ClaimNotNeeded
	f.waiters.Store(1)
	r.flights[it.Key] = f
	r.inFlight++
	return f, true, nil
}

// finish releases the flights' leases and wakes their callers.
func (e *Executor[K, V]) finish(flights []*flight[K, V]) {
	if len(flights) == 0 {
		return
	}
	e.release(itemsOf(flights))
	e.mu.Lock()
	for _, f := range flights {
		if e.flights[f.item.Key] == f {
			delete(e.flights, f.item.Key)
		}
		f.before = nil
	}
	e.inFlight -= len(flights)
	e.mu.Unlock()
	for _, f := range flights {
		close(f.done)
	}
}

// abort fails flights that have no load in progress. The error is for all who joined them.
func (e *Executor[K, V]) abort(flights []*flight[K, V], err error) {
	for _, f := range flights {
		fail(&f.item, err)
		e.rest(f, basis{asOf: mono.Now() + 1, lagging: true})
	}
	e.finish(flights)
}

func (e *Executor[K, V]) rest(f *flight[K, V], on basis) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f.basis = on
}

func itemsOf[K comparable, V any](flights []*flight[K, V]) []*model.Item[K, V] {
	if len(flights) == 1 {
		return flights[0].item.Alone()
	}
	items := make([]*model.Item[K, V], len(flights))
	for i, f := range flights {
		items[i] = &f.item
	}
	return items
}
