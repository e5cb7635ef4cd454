package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// reader is one caller.
type reader[K comparable, V any] struct {
	*Executor[K, V]
	ctx     context.Context
	loader  Loader[K, V]
	start   mono.Time
	timeout *alarm
	gaveUp  error
}

type alarm struct {
	tasks.Deadline
	rang chan struct{}
}

func (a *alarm) Expire() { close(a.rang) }

// seat is a caller's item and the flight that it waits for.
type seat[K comparable, V any] struct {
	item   *model.Item[K, V]
	flight *flight[K, V]
}

// read goes round until every item has an answer. An item goes round again only
// if the flight that it joined turns out to be too old for this caller.
func (e *Executor[K, V]) read(ctx context.Context, items []*model.Item[K, V], loader Loader[K, V], bypass bool) {
	r := reader[K, V]{Executor: e, ctx: ctx, loader: loader, start: mono.Now()}
	for len(items) > 0 {
		if err := r.look(items, bypass); err != nil {
			for _, it := range items {
				fail(it, err)
			}
			break
		}
		items = r.collect(r.board(r.answer(items)))
	}
	if r.timeout != nil {
		r.waits.Withdraw(&r.timeout.Deadline)
	}
}

func (r *reader[K, V]) look(items []*model.Item[K, V], bypass bool) error {
	if life := r.group.Context(); life.Err() != nil {
		return context.Cause(life)
	}
	if err := r.ctx.Err(); err != nil {
		return err
	}
	switch {
	case bypass:
		for _, it := range items {
			r.store.Bypass(it)
		}
	case r.coordinator != nil && r.coldness.cold() && patient(r.ctx):
		r.coordinator.Claim(items)
		// A full server refuses a claim, but a plain read still shows values and floors.
		if refused := func(it *model.Item[K, V]) bool { return it.Seen.Refused }; slices.ContainsFunc(items, refused) {
			again := slices.DeleteFunc(slices.Clone(items), func(it *model.Item[K, V]) bool { return !refused(it) })
			return r.store.Lookup(context.WithoutCancel(r.ctx), again)
		}
	default:
		return r.store.Lookup(r.ctx, items)
	}
	return nil
}

// patient reports whether the caller can afford a claim, which cannot be
// abandoned halfway without leaving a lease behind.
func patient(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return !ok || time.Until(deadline) > time.Second
}

// answer settles the items that need no load, and returns the others.
func (r *reader[K, V]) answer(items []*model.Item[K, V]) (open []*model.Item[K, V]) {
	for i, it := range items {
		switch {
		case settle(it):
			r.coldness.warmer()
			if it.Holding() {
				r.release(items[i : i+1])
			}
		case len(open) == i:
			open = items[: i+1 : i+1]
		default:
			open = append(open, it)
		}
	}
	return open
}

// settle gives an item the result that its sighting stands for, if there is one.
func settle[K comparable, V any](it *model.Item[K, V]) bool {
	switch seen := &it.Seen; {
	case seen.Status == model.NegativeHit:
		fail(it, model.ErrNotFound)
		it.Result.Outcome = model.OutcomeNegativeHit
	case seen.Status == model.Hit && seen.Detail != model.Stale:
		it.Result.Outcome = model.OutcomeHit
	case seen.Detail == model.FailFast:
		fail(it, seen.Err)
	default:
		return false
	}
	if it.Seen.Detail == model.Outage {
		it.Result.Outcome = model.OutcomeOutageCopy
	}
	it.Result.Tier = tierOf(&it.Seen)
	return true
}

func tierOf(seen *model.Sighting) model.Tier {
	if seen.Local {
		return model.TierLocal
	}
	return model.TierRedis
}

func fail[K comparable, V any](it *model.Item[K, V], err error) {
	it.Result, it.Err = model.Result[V]{}, err
}

// serveStale gives a caller the stale value of its own lookup.
func serveStale[K comparable, V any](it *model.Item[K, V], outcome model.Outcome) {
	it.Result.Outcome, it.Result.Tier = outcome, tierOf(&it.Seen)
}

// failOrFallBack ends an item whose load did not come about.
func (r *reader[K, V]) failOrFallBack(it *model.Item[K, V], err error) {
	if r.cfg.StaleFallback && it.Seen.Detail == model.Stale && transient(err) && r.ctx.Err() == nil && mono.Now() < it.Seen.Expires {
		serveStale(it, model.OutcomeStaleFallback)
	} else {
		fail(it, err)
	}
}

// collect waits for the flights, and returns the items that must go round again.
func (r *reader[K, V]) collect(seats []seat[K, V]) (again []*model.Item[K, V]) {
	for _, s := range seats {
		it, f := s.item, s.flight
		if err := r.wait(f); err != nil {
			f.waiters.Add(-1)
			r.failOrFallBack(it, err)
		} else if !r.share(it, f) {
			again = append(again, it)
		}
	}
	return again
}

func (r *reader[K, V]) wait(f *flight[K, V]) error {
	if r.gaveUp == nil {
		if r.timeout == nil {
			r.timeout = &alarm{rang: make(chan struct{})}
			r.waits.Set(&r.timeout.Deadline, mono.Now().Add(r.cfg.WaitTimeout), r.timeout)
		}
		select {
		case <-f.done:
			return nil
		case <-r.ctx.Done():
			r.gaveUp = r.ctx.Err()
		case <-r.timeout.rang:
			r.gaveUp = cmp.Or(context.Cause(r.group.Context()), ErrWaitTimeout)
		}
	}
	select {
	case <-f.done:
		return nil
	default:
		if errors.Is(r.gaveUp, ErrWaitTimeout) {
			r.cfg.Stats.Refusals.Add(1)
		}
		return r.gaveUp
	}
}

// share gives an item the result of a finished flight, if this caller may have it.
func (r *reader[K, V]) share(it *model.Item[K, V], f *flight[K, V]) bool {
	got, stale := &f.item, it.Seen.Detail == model.Stale
	if stale && (it.Seen.Entry.Revision.Below(got.Seen.Floor) || f.deferred && mono.Now() >= it.Seen.Expires) {
		// The caller's own stale value has become unfit while it waited.
		it.Seen.Status, it.Seen.Detail, stale = model.Miss, model.Invalidated, false
	}
	switch {
	case f.deferred && stale:
		serveStale(it, model.OutcomeRefreshDeferred)
	case f.deferred || !f.basis.serves(r.start, &it.Seen):
		return false
	case got.Err != nil && got.Result.Outcome == model.OutcomeFailed:
		r.failOrFallBack(it, got.Err)
	case got.Fill.Revision.Below(it.Seen.Floor):
		return false
	default:
		it.Result, it.Err = got.Result, got.Err
		if it.Err == nil {
			it.Result.Value = r.store.Clone(got.Result.Value)
		}
		if stale && it.Result.Outcome == model.OutcomeLoaded {
			it.Result.Outcome = model.OutcomeRefreshed
		}
	}
	return true
}

// coldness guesses whether the next key is missing. If so its lookup is a
// claim, which saves a miss one round trip and costs a hit a script.
type coldness struct{ score atomic.Int32 }

const (
	coldAbove = 8
	coldest   = 16
	hitWeight = 3
)

func (c *coldness) cold() bool { return c.score.Load() > coldAbove }

func (c *coldness) colder() {
	if score := c.score.Load(); score < coldest {
		c.score.Store(score + 1)
	}
}

func (c *coldness) warmer() {
	if score := c.score.Load(); score > 0 {
		c.score.Store(max(score-hitWeight, 0))
	}
}
