package fencecache

import (
	"context"
	"errors"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/near"
)

// MaxBatchKeys is the most keys that one GetOrLoadMany takes.
const MaxBatchKeys = 250_000

// GetOrLoad returns the key's value from the cache, or else from load. The
// value is the caller's own to change, unless the region is ReadOnly.
//
// Callers of one key share one load, in this process and across pods. It runs
// on a goroutine of its own, with the values of the first caller's context but
// with RegionConfig.LoadTimeout in place of its cancellation.
//
// The error is [ErrNotFound], the loader's, ctx's, or one of this package's. A
// failure of Redis is never returned: the caller gets the source's value.
func (r *Region[K, V]) GetOrLoad(ctx context.Context, key K, load func(context.Context, K) (V, error)) (V, error) {
	c := r.hot(ctx, key, executor.Loader[K, V]{One: load})
	if c == nil {
		result, err := r.read(ctx, key, load)
		return result.Value, err
	}
	if c.Outcome == OutcomeNegativeHit {
		return c.Value, ErrNotFound
	}
	if r.shared {
		return c.Value, nil
	}
	return r.store.Clone(c.Value), nil
}

// Fetch is [Region.GetOrLoad] that also says how the read went. With
// [ErrNotFound], the result's fields other than Value are still set.
func (r *Region[K, V]) Fetch(ctx context.Context, key K, load func(context.Context, K) (V, error)) (Result[V], error) {
	c := r.hot(ctx, key, executor.Loader[K, V]{One: load})
	if c == nil {
		return r.read(ctx, key, load)
	}
	if c.Outcome == OutcomeNegativeHit {
		return Result[V]{Outcome: c.Outcome, Tier: TierLocal}, ErrNotFound
	}
	if r.shared {
		return Result[V]{Value: c.Value, Outcome: c.Outcome, Tier: TierLocal}, nil
	}
	return Result[V]{Value: r.store.Clone(c.Value), Outcome: c.Outcome, Tier: TierLocal}, nil
}

// GetOrLoadMany is [Region.GetOrLoad] for many keys, which may repeat. The
// result leaves out the keys that the source does not have.
//
// load gets, in one call, the keys that are neither cached nor being loaded by
// somebody else; a key that it leaves out of its map is absent. It is called
// again only for keys that somebody else failed to deliver.
//
// With an error, the result still has every key that got a value.
func (r *Region[K, V]) GetOrLoadMany(ctx context.Context, keys []K, load func(context.Context, []K) (map[K]V, error)) (map[K]V, error) {
	if len(keys) > MaxBatchKeys {
		return nil, ErrBatchTooLarge
	}
	if load == nil {
		return nil, errNilLoader
	}
	loader := executor.Loader[K, V]{Many: load}
	found := make(map[K]V, len(keys))
	var block []model.Item[K, V]
	var listed map[K]struct{}
	for i, key := range keys {
		if c := r.hot(ctx, key, loader); c != nil {
			if c.Outcome != OutcomeNegativeHit {
				found[key] = r.store.Clone(c.Value)
			}
			continue
		}
		if listed == nil {
			listed = make(map[K]struct{}, len(keys)-i)
			block = make([]model.Item[K, V], 0, len(keys)-i)
		}
		if listed[key] = struct{}{}; len(listed) > len(block) {
			block = block[:len(listed)]
			block[len(block)-1].Key = key
		}
	}

	items := make([]*model.Item[K, V], 0, len(block))
	for i := range block {
		if it := &block[i]; r.locate(it) {
			items = append(items, it)
		}
	}
	r.executor.Read(ctx, items, loader)

	var first error
	for i := range block {
		if it := &block[i]; it.Err == nil {
			found[it.Key] = it.Result.Value
		} else if first == nil && !errors.Is(it.Err, ErrNotFound) {
			first = it.Err
		}
	}
	return found, first
}

// hot returns the local copy that answers a read, if there is one. It does not allocate.
func (r *Region[K, V]) hot(ctx context.Context, key K, loader executor.Loader[K, V]) *near.Copy[V] {
	if r.near == nil || r.client.executors.Mode() != ModeOn || r.client.closed.Load() {
		return nil
	}
	c := r.near.Hit(key)
	if c == nil {
		return nil
	}
	r.stats.Count(TierLocal, c.Outcome)
	if r.executor.Sampled() {
		if it := (&model.Item[K, V]{Key: key}); r.locate(it) {
			r.executor.Check(ctx, it, loader)
		}
	}
	return c
}

func (r *Region[K, V]) read(ctx context.Context, key K, load func(context.Context, K) (V, error)) (Result[V], error) {
	if load == nil {
		return Result[V]{}, errNilLoader
	}
	it, _ := r.items.Get().(*model.Item[K, V])
	if it == nil {
		it = &model.Item[K, V]{}
	}
	if it.Key = key; r.locate(it) {
		r.executor.Read(ctx, it.Alone(), executor.Loader[K, V]{One: load})
	}
	result, err := Result[V](it.Result), it.Err
	if ctx.Err() == nil { // or else its request may still be on its way
		*it = model.Item[K, V]{}
		r.items.Put(it)
	}
	return result, err
}

func (r *Region[K, V]) locate(it *model.Item[K, V]) bool {
	it.Err = r.store.Locate(it)
	return it.Err == nil
}
