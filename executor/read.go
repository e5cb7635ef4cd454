package executor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/subset"
)

// reader is one caller.
type reader[K comparable, V, T any] struct {
	*Executor[K, V, T]
	ctx    context.Context
	loader Loader[K, V]
	// bypass skips the cache.
	bypass bool
	// unshared makes the caller run its own loader at once, after a result that was not for sharing.
	unshared bool

	timeout *time.Timer
	gaveUp  error
}

type answer[V any] struct {
	Result[V]
	err error
}

// read looks the keys up, and waits for a flight for each that needs a load. A
// key is read again if its flight ends with a result that this caller may not have.
func (r *reader[K, V, T]) read(keys []K, found []Found[V, T], answers []answer[V]) {
	if err := r.lookup(keys, found); err != nil {
		for i := range answers {
			answers[i].err = err
		}
		return
	}
	var again []int
	for _, w := range r.dispatch(keys, found, answers) {
		if !r.collect(w, &found[w.index], &answers[w.index]) {
			again = append(again, w.index)
		}
	}
	if len(again) > 0 {
		second := make([]answer[V], len(again))
		r.read(subset.Pick(keys, again), subset.Pick(found, again), second)
		subset.Put(answers, again, second)
	}
	if r.timeout != nil {
		r.timeout.Stop()
		r.timers.Put(r.timeout)
		r.timeout = nil
	}
}

func (r *reader[K, V, T]) lookup(keys []K, found []Found[V, T]) error {
	if life := r.group.tasks.Context(); life.Err() != nil {
		return context.Cause(life)
	}
	if err := r.ctx.Err(); err != nil || r.bypass {
		return err
	}
	if r.coordinator == nil || !r.missRate.favoursClaim(r.ctx) {
		return r.store.Lookup(r.ctx, keys, found)
	}
	r.coordinator.Claim(found)
	// A store that cannot take a claim, because it is full or down, may still answer a lookup.
	if failed := subset.Where(found, func(f *Found[V, T]) bool { return f.State == Unavailable }); len(failed) > 0 {
		again := subset.Pick(found, failed)
		defer subset.Put(found, failed, again)
		return r.store.Lookup(context.WithoutCancel(r.ctx), subset.Pick(keys, failed), again)
	}
	return nil
}

// cached is the answer that a lookup gives by itself, if it gives one.
func (e *Executor[K, V, T]) cached(found *Found[V, T], a *answer[V]) bool {
	switch found.State {
	case Fresh:
		a.Value, a.Outcome = found.Value, OutcomeHit
	case NotFound:
		a.err, a.Outcome = e.notFound, OutcomeNegativeHit
	case Broken:
		a.err = found.Err
	default:
		return false
	}
	if a.Tier = found.Tier; found.Unconfirmed {
		a.Outcome = OutcomeOutageCopy
	}
	return true
}

// stale is the value of the caller's own lookup. No caller ever gets another's stale value.
func stale[V, T any](found *Found[V, T], outcome Outcome) answer[V] {
	return answer[V]{Result: Result[V]{Value: found.Value, Outcome: outcome, Tier: found.Tier}}
}

// mayServeStale takes the newest ticket that is known of the key.
func (r *reader[K, V, T]) mayServeStale(found *Found[V, T], later *T) bool {
	return found.State == Stale && time.Until(found.Expires) > 0 && r.store.MayServeStale(found.Ticket, *later)
}

// fallBack answers a key whose load failed or did not come about.
func (r *reader[K, V, T]) fallBack(found *Found[V, T], later *T, err error) answer[V] {
	if r.mayServeStale(found, later) && !r.cfg.DisableStaleFallback && r.ctx.Err() == nil && transient(err) {
		return stale(found, OutcomeStaleFallback)
	}
	return answer[V]{err: err}
}

// collect waits for a flight, and reports whether that gave the caller its answer.
func (r *reader[K, V, T]) collect(w wait[K, V, T], found *Found[V, T], a *answer[V]) bool {
	f := w.flight
	if err := r.await(f); err != nil {
		f.waiters.Add(-1)
		*a = r.fallBack(found, &found.Ticket, err)
		return true
	}
	if f.ending == private && w.started {
		SetTTL(r.ctx, 0) // if the caller is a loader, what it builds from this result is private too
	}
	switch {
	case f.ending == deferred:
		if !r.mayServeStale(found, &f.found.Ticket) {
			return false
		}
		*a = stale(found, f.found.Lease.StaleOutcome())
	case f.ending == private && !w.started:
		r.unshared = true
		return false
	case f.ending != aborted && !r.store.MayShare(f.found.Ticket, found.Ticket):
		return false
	case f.answer.Outcome == OutcomeFailed:
		*a = r.fallBack(found, &f.found.Ticket, f.answer.err)
	default:
		if *a = f.answer; !w.started && a.err == nil {
			a.Value = r.store.Clone(*f.detached)
		}
		if found.State == Stale && a.Outcome == OutcomeLoaded {
			a.Outcome = OutcomeRefreshed
		}
	}
	return true
}

func (r *reader[K, V, T]) await(f *flight[K, V, T]) error {
	if r.gaveUp == nil {
		if outer := loadOf(r.ctx); outer != nil {
			if !outer.startWaiting(&f.running) {
				return ErrRecursiveLoad
			}
			defer outer.stopWaiting(&f.running)
		}
		if r.timeout == nil {
			r.timeout = r.timers.Get().(*time.Timer)
			r.timeout.Reset(r.cfg.WaitTimeout)
		}
		select {
		case <-f.done:
			return nil
		case <-r.ctx.Done():
			r.gaveUp = r.ctx.Err()
		case <-r.timeout.C:
			r.gaveUp = ErrWaitTimeout
		}
	}
	select {
	case <-f.done:
		return nil
	default:
		if errors.Is(r.gaveUp, ErrWaitTimeout) {
			r.cfg.Counters.Refusals.Add(1)
		}
		return r.gaveUp
	}
}

// missRate guesses whether the next key is missing. If so its lookup is a
// claim, which saves a miss one round trip and costs a hit a script.
type missRate struct{ score atomic.Int32 }

const (
	// A miss adds 1 to the score and any other read takes off hitWeight, so the
	// score rises only while more than three keys in four are missing.
	hitWeight = 3
	// The score is high above half of maxScore. A larger one ignores longer bursts, and turns later.
	maxScore = 16
	// A claim cannot be interrupted, so a caller with less time left makes a plain lookup.
	timeToClaim = time.Second
)

func (m *missRate) note(missed bool) {
	if score := m.score.Load(); missed && score < maxScore {
		m.score.Store(score + 1)
	} else if !missed && score > 0 {
		m.score.Store(max(score-hitWeight, 0))
	}
}

func (m *missRate) favoursClaim(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return m.score.Load() > maxScore/2 && (!ok || time.Until(deadline) > timeToClaim)
}
