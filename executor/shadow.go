package executor

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// maxShadowChecks bounds a region's checks in progress. Further samples are skipped.
const maxShadowChecks = 8

// Sampled reports whether this hit is one to Check.
func (e *Executor[K, V]) Sampled() bool {
	return e.cfg.ShadowRate > 0 && rand.Float64() < e.cfg.ShadowRate
}

// Check compares a key's entry with the source, in the background.
func (e *Executor[K, V]) Check(ctx context.Context, hit *model.Item[K, V], loader Loader[K, V]) {
	if e.checks.tryEnter() {
		e.cfg.Stats.ShadowChecks.Add(1)
		e.confirm(ctx, hit, loader)
	}
}

// confirm counts a mismatch if the entry differs from the source and then
// outlives the grace time. A write that merely raced the check has been
// invalidated by then. The caller has entered e.checks.
func (e *Executor[K, V]) confirm(ctx context.Context, hit *model.Item[K, V], loader Loader[K, V]) {
	cached, source, later := twin(hit), twin(hit), twin(hit)
	e.group.Go(func() {
		defer e.checks.leave()
		life := e.group.Context()
		if e.store.Follow(life, cached) != nil || !settle(cached[0]) || !isHit(cached[0]) {
			return
		}
		e.read(context.WithoutCancel(ctx), source, loader, true)
		if !e.differs(cached[0], source[0]) || !tasks.Sleep(life, e.cfg.ShadowGrace) || e.store.Follow(life, later) != nil {
			return
		}
		if later[0].Seen.Entry.Token == cached[0].Seen.Entry.Token {
			e.cfg.Stats.ShadowMismatches.Add(1)
			e.cfg.Stats.Warn("fencecache: an entry differs from the source, and nothing has invalidated it", later[0].Names[0])
		}
	})
}

// shadow replaces what the cache answered with what the source answers.
func (e *Executor[K, V]) shadow(ctx context.Context, items []*model.Item[K, V], loader Loader[K, V]) {
	var cached, source []*model.Item[K, V]
	for _, it := range items {
		if it.Result.Tier != model.TierSource {
			cached, source = append(cached, it), append(source, twin(it)...)
		}
	}
	e.read(ctx, source, loader, true)
	for i, it := range cached {
		if isHit(it) {
			e.cfg.Stats.ShadowChecks.Add(1)
			if e.differs(it, source[i]) && e.checks.tryEnter() {
				e.confirm(ctx, it, loader)
			}
		}
		it.Result, it.Err = source[i].Result, source[i].Err
	}
}

// differs reports whether the source answered, and not as the cache did.
func (e *Executor[K, V]) differs(cached, source *model.Item[K, V]) bool {
	if source.Err != nil {
		return errors.Is(source.Err, model.ErrNotFound) && cached.Err == nil
	}
	return cached.Err != nil || !e.store.Equal(cached.Result.Value, source.Result.Value)
}

func isHit[K comparable, V any](it *model.Item[K, V]) bool {
	return it.Result.Outcome == model.OutcomeHit || it.Result.Outcome == model.OutcomeNegativeHit
}

// twin is a batch of one new item for the same key.
func twin[K comparable, V any](it *model.Item[K, V]) []*model.Item[K, V] {
	other := &model.Item[K, V]{}
	other.Adopt(it)
	return other.Alone()
}
