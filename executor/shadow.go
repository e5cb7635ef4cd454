package executor

import (
	"context"
	"math/rand/v2"

	"github.com/fencecache/fencecache/internal/lib/subset"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// maxShadowChecks bounds the load that a region's checks put on the source. Further samples are skipped.
const maxShadowChecks = 8

// sample compares a share of the hits with the source.
func (e *Executor[K, V, T]) sample(ctx context.Context, key K, loader Loader[K, V]) {
	if rand.Float64() < e.cfg.ShadowRate && e.confirm(ctx, key, loader) {
		e.cfg.Counters.ShadowChecks.Add(1)
	}
}

// confirm counts a mismatch, in the background, if the entry differs from the source
// and then outlives the grace time. A write that merely raced the check has been
// invalidated by then. It reports whether there was room for one more check.
func (e *Executor[K, V, T]) confirm(ctx context.Context, key K, loader Loader[K, V]) bool {
	located, err := e.store.Locate(key)
	if err != nil || !e.checks.tryAcquire() {
		return false
	}
	// An outer load does not wait for the check, so the check is not nested in it.
	ctx = context.WithValue(context.WithoutCancel(ctx), loadKey{}, nil)
	keys, found := []K{e.store.DetachKey(key)}, []Found[V, T]{located}
	e.group.tasks.Go(func() {
		defer e.checks.release()
		life := e.group.tasks.Context()
		var cached answer[V]
		if e.store.Follow(life, found) != nil || !e.cached(&found[0], &cached) || !cached.Outcome.isHit() {
			return
		}
		version := found[0].Version
		if e.differs(cached, e.askSource(ctx, loader, keys)[0]) && tasks.Sleep(life, e.cfg.ShadowGrace) &&
			e.store.Follow(life, found) == nil && found[0].Version == version {
			e.cfg.Counters.ShadowMismatches.Add(1)
			e.log.Entry("fencecache: an entry differs from the source, and nothing has invalidated it", found[0].ID)
		}
	})
	return true
}

// shadow replaces what the cache answered with what the source answers.
func (e *Executor[K, V, T]) shadow(ctx context.Context, loader Loader[K, V], keys []K, answers []answer[V]) {
	cached := subset.Where(answers, func(a *answer[V]) bool { return a.Tier != TierSource })
	for n, source := range e.askSource(ctx, loader, subset.Pick(keys, cached)) {
		i := cached[n]
		if answers[i].Outcome.isHit() {
			if e.cfg.Counters.ShadowChecks.Add(1); e.differs(answers[i], source) {
				e.confirm(ctx, keys[i], loader)
			}
		}
		answers[i] = source
	}
}

// askSource reads valid keys without the cache.
func (e *Executor[K, V, T]) askSource(ctx context.Context, loader Loader[K, V], keys []K) []answer[V] {
	found, answers := make([]Found[V, T], len(keys)), make([]answer[V], len(keys))
	for i, key := range keys {
		found[i], _ = e.store.Locate(key)
	}
	r := reader[K, V, T]{Executor: e, ctx: ctx, loader: loader, bypass: true}
	r.read(keys, found, answers)
	return answers
}

// differs reports whether the source answered, and not as the cache did.
func (e *Executor[K, V, T]) differs(cached, source answer[V]) bool {
	if source.err != nil {
		return source.Outcome != OutcomeFailed && cached.err == nil
	}
	return cached.err != nil || !e.store.Equal(cached.Value, source.Value)
}
