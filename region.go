package fencecache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/executor"
)

// Region is the cache of one kind of value. It is safe for concurrent use.
type Region[K comparable, V any] struct {
	client   *Client
	store    *adapter.Store[K, V]
	executor *executor.Executor[K, V, adapter.Ticket]
}

// NewRegion makes a region. Its name takes up to 200 bytes of letters, digits
// and :._-/@, and is what other pods, the CLI and the outbox know it by. Make
// each region once and keep it: it holds the near cache and the single-flight.
//
// K is a string, an integer, a bool, a byte array, an encoding.TextMarshaler or
// a struct of those. It must hold every input of the loader, such as the tenant
// and the locale. NewRegion refuses a V that the codec could silently cut short, a K that a
// trigger would miss (see RegionConfig.OwnKeyText), and a second K for a name that is in use.
func NewRegion[K comparable, V any](client *Client, name string, cfg RegionConfig[K, V]) (*Region[K, V], error) {
	if client == nil {
		return nil, errors.New("fencecache: NewRegion needs a client")
	}
	client.mu.Lock()
	defer client.mu.Unlock()
	name, policy, storage := strings.Clone(name), cfg.policy(), cfg.store()
	shared := cmp.Or(client.regions[name], &regionState{keyType: reflect.TypeFor[K]()})
	if shared.keyType != reflect.TypeFor[K]() {
		return nil, fmt.Errorf("fencecache: region %s already has the key type %v, and would share its entries with keys of type %v; "+
			"give this region another name", name, shared.keyType, reflect.TypeFor[K]())
	}
	policy.Counters, policy.Logger, policy.Tracer = &shared.executor, client.log.With("region", name), client.instruments.ofLoads(name)
	err := policy.Complete()
	storage.Counters, storage.LongestLoad = &shared.store, policy.BulkheadWait+policy.LoadTimeout
	store, errStore := adapter.NewStore(client.backend, name, storage)
	if err := errors.Join(errStore, err); err != nil {
		return nil, err
	}
	client.regions[name] = shared
	r := &Region[K, V]{client: client, store: store}
	r.executor, err = executor.New(client.executors, store, coordination.New(store, &shared.leases), policy)
	return r, err
}

// Name is the region's name.
func (r *Region[K, V]) Name() string { return r.store.Name() }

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
	return r.client.Invalidate(ctx, RegionTarget(r.Name()))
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
