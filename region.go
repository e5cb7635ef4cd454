package fencecache

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/near"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// Region is the cache of one kind of value. It is safe for concurrent use.
type Region[K comparable, V any] struct {
	client   *Client
	name     string
	near     *near.Cache[K, V]
	shared   bool
	store    *adapter.Store[K, V]
	executor *executor.Executor[K, V]
	stats    *telemetry.Region
	items    sync.Pool // of single reads
}

// NewRegion makes a region. Its name takes up to 200 bytes of letters, digits
// and :._-/@, and is what other pods, the CLI and the outbox know it by. Make
// each region once and keep it: it holds the near cache and the single-flight.
//
// K is a string, an integer, a bool, a byte array, an encoding.TextMarshaler or
// a struct of those. It must hold every input of the loader, such as the tenant
// and the locale. NewRegion refuses a V that the codec could silently cut short.
func NewRegion[K comparable, V any](client *Client, name string, cfg RegionConfig[K, V]) (*Region[K, V], error) {
	if client == nil {
		return nil, errors.New("fencecache: NewRegion needs a client")
	}
	if err := keys.CheckName(name); err != nil {
		return nil, fmt.Errorf("fencecache: the region's name %w", err)
	}
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	store, err := adapter.NewStore(client.backend, cfg.store(name))
	if err != nil {
		return nil, fmt.Errorf("fencecache: the key type of region %s: %w", name, err)
	}
	r := &Region[K, V]{
		client: client, name: name, store: store, near: store.Near(), shared: store.Shared(),
		stats: client.telemetry.Region(name),
	}
	var coordinator executor.Coordinator[K, V]
	if !cfg.DisableLease {
		coordinator = coordination.New(client.keeper, store, r.stats)
	}
	policy := cfg.executor()
	policy.Client, policy.Stats = client.executors, r.stats
	r.executor = executor.New(policy, store, coordinator)
	return r, nil
}

// Name is the region's name.
func (r *Region[K, V]) Name() string { return r.name }

// Client is the client that the region was made on.
func (r *Region[K, V]) Client() *Client { return r.client }

// Adapter gives lookup and record on the same entries, for callers who drive them themselves.
func (r *Region[K, V]) Adapter() *adapter.Region[K, V] { return r.store.Region() }

// Invalidate removes the keys' entries. Call it after the commit. When it
// returns nil, no read that starts later, on any pod, returns the old values.
//
// It takes a round trip plus the 5 ms fence, however many the keys, and goes
// ahead even if ctx has ended. On failure the error matches [ErrNotApplied] or
// [ErrIndeterminate]; this pod then bypasses the keys and retries until it lands.
func (r *Region[K, V]) Invalidate(ctx context.Context, keys ...K) error {
	_, err := r.Adapter().Invalidate(ctx, keys...)
	return err
}

// InvalidateTag is [Client.InvalidateTag]. Tags belong to the namespace, so it
// also removes other regions' entries with these tags.
func (r *Region[K, V]) InvalidateTag(ctx context.Context, tags ...string) error {
	return r.client.InvalidateTag(ctx, tags...)
}

// InvalidateRegion is [Region.Invalidate] for every entry, at a cost that does not depend on their number.
func (r *Region[K, V]) InvalidateRegion(ctx context.Context) error {
	return r.client.Invalidate(ctx, RegionTarget(r.name))
}

// InvalidateBefore is [Region.Invalidate] that also sets a floor: until
// Config.FloorTTL has passed, a value older than revision is neither stored nor returned.
func (r *Region[K, V]) InvalidateBefore(ctx context.Context, key K, revision int64) error {
	_, err := r.Adapter().InvalidateBefore(ctx, key, revision)
	return err
}

// SetIfNewer writes a committed value through to the cache, with the promise of
// [Region.Invalidate]. It replaces a live older value, and leaves a live newer
// or equal one. Where none is live it is [Region.InvalidateBefore], and so is
// its retry if it fails.
func (r *Region[K, V]) SetIfNewer(ctx context.Context, key K, value V) (stored bool, err error) {
	return r.Adapter().SetIfNewer(ctx, key, value)
}
