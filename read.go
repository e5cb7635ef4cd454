package fencecache

import (
	"context"
	"slices"

	"github.com/fencecache/fencecache/executor"
)

// MaxBatchKeys is the most keys that one GetOrLoadMany takes.
const MaxBatchKeys = 250_000

// GetOrLoad returns the key's value from the cache, or else from load. The
// value is the caller's own to change, unless the region is ReadOnly.
//
// Callers of one key share one load, in this process and across pods. It runs
// on a goroutine of its own, with the values of the first caller's context but
// with RegionConfig.LoadTimeout in place of its cancellation. It gets a copy of the key.
//
// The error is [ErrNotFound], the loader's, ctx's, or one of this package's. A
// failure of Redis is never returned: the caller gets the source's value.
func (r *Region[K, V]) GetOrLoad(ctx context.Context, key K, load func(context.Context, K) (V, error)) (V, error) {
	value, outcome := r.local(key)
	if value == nil {
		result, err := r.executor.Get(ctx, key, load)
		return result.Value, err
	}
	if err := r.executor.LocalHit(ctx, key, outcome, executor.Loader[K, V]{One: load}); err != nil || r.store.Shared() {
		return *value, err
	}
	return r.store.Clone(*value), nil
}

// Fetch is [Region.GetOrLoad] that also says how the read went. With
// [ErrNotFound], the result's fields other than Value are still set.
func (r *Region[K, V]) Fetch(ctx context.Context, key K, load func(context.Context, K) (V, error)) (Result[V], error) {
	value, outcome := r.local(key)
	if value == nil {
		result, err := r.executor.Get(ctx, key, load)
		return Result[V](result), err
	}
	if err := r.executor.LocalHit(ctx, key, outcome, executor.Loader[K, V]{One: load}); err != nil || r.store.Shared() {
		return Result[V]{Value: *value, Outcome: outcome, Tier: TierLocal}, err
	}
	return Result[V]{Value: r.store.Clone(*value), Outcome: outcome, Tier: TierLocal}, nil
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
	values := make(map[K]V, len(keys))
	var remote []K
	for i, key := range keys {
		value, outcome := r.local(key)
		if value == nil {
			remote = append(slices.Grow(remote, len(keys)-i), key)
		} else if r.executor.LocalHit(ctx, key, outcome, executor.Loader[K, V]{Many: load}) == nil {
			values[key] = r.store.Clone(*value)
		}
	}
	return values, r.executor.GetMany(ctx, remote, load, values)
}

// local returns the copy that answers a read, if there is one and the mode allows it.
func (r *Region[K, V]) local(key K) (*V, Outcome) {
	if r.client.executors.Mode() != ModeOn || r.client.closed.Load() {
		return nil, OutcomeFailed
	}
	return r.store.Local(key)
}
