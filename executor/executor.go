// Package executor is the cache-aside policy: single-flight, the bulkhead and
// stale values. A single read is a batch of one.
//
// It sees a store and an optional coordinator, and knows nothing of Redis.
// Programs use it through package fencecache.
package executor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// Store is where values are cached. Methods with a context fail only when it ends.
type Store[K comparable, V any] interface {
	// Lookup sets the items' sightings and changes nothing.
	Lookup(ctx context.Context, items []*model.Item[K, V]) error
	// Follow is Lookup that uses no local copy.
	Follow(ctx context.Context, items []*model.Item[K, V]) error
	// Observe is Lookup that leaves an observation to record against.
	Observe(items []*model.Item[K, V], claim bool)
	// Bypass gives an item an Unavailable sighting.
	Bypass(item *model.Item[K, V])
	// Record stores the fills whose observations still stand.
	Record(items []*model.Item[K, V])
	// Clone returns a value that shares nothing mutable with its argument.
	Clone(value V) V
	// Equal reports whether a cached value is the loaded one.
	Equal(cached, loaded V) bool
}

// Coordinator lets one process load a key while the others wait.
type Coordinator[K comparable, V any] interface {
	// Claim is Observe that also tries for the leases.
	Claim(items []*model.Item[K, V])
	// Await calls free with the indexes of the items that no longer wait on a
	// lease, and at the deadline with the rest. If ctx ends, it returns the rest.
	Await(ctx context.Context, items []*model.Item[K, V], deadline mono.Time, free func([]int)) ([]int, error)
	// Release ends the leases that the items hold.
	Release(items []*model.Item[K, V])
}

// Config is filled in by fencecache.NewRegion, whose RegionConfig explains the fields.
type Config struct {
	MaxKeysInFlight, MaxWaitersPerKey, MaxConcurrentLoads, MaxBatchSize int
	WaitTimeout, BulkheadWait, LoadTimeout, LeaseWait                   time.Duration
	BackgroundRefresh, StaleFallback                                    bool
	ShadowRate                                                          float64
	ShadowGrace                                                         time.Duration

	Client *Shared
	Stats  *telemetry.Region
}

// Shared is what the executors of one client have in common.
type Shared struct {
	// Group owns the goroutines. Stopping it fails the loads in progress.
	Group    *tasks.Group
	bulkhead bulkhead
	mode     atomic.Uint32
}

// NewShared takes the limit on the whole client's source calls.
func NewShared(maxConcurrentLoads int) *Shared {
	return &Shared{Group: tasks.NewGroup(), bulkhead: make(bulkhead, maxConcurrentLoads)}
}

// Executor runs the reads of one region.
type Executor[K comparable, V any] struct {
	cfg          Config
	group        *tasks.Group
	store        Store[K, V]
	coordinator  Coordinator[K, V]
	bulkhead     bulkhead
	checks       bulkhead
	coldness     coldness
	loads, waits *tasks.Deadlines

	mu       sync.Mutex
	flights  map[K]*flight[K, V] // the latest of each key
	inFlight int
}

// New takes a nil coordinator for no lease.
func New[K comparable, V any](cfg Config, store Store[K, V], coordinator Coordinator[K, V]) *Executor[K, V] {
	return &Executor[K, V]{
		cfg: cfg, group: cfg.Client.Group, store: store, coordinator: coordinator,
		bulkhead: make(bulkhead, cfg.MaxConcurrentLoads), checks: make(bulkhead, maxShadowChecks),
		flights: map[K]*flight[K, V]{},
		loads:   tasks.NewDeadlines(cfg.Client.Group), waits: tasks.NewDeadlines(cfg.Client.Group),
	}
}

// Loader reads the source. Exactly one of its functions is set.
type Loader[K comparable, V any] struct {
	One  func(context.Context, K) (V, error)
	Many func(context.Context, []K) (map[K]V, error)
}

// Read gives each item a result or an error. The items have distinct keys.
func (e *Executor[K, V]) Read(ctx context.Context, items []*model.Item[K, V], loader Loader[K, V]) {
	mode := e.cfg.Client.Mode()
	e.read(ctx, items, loader, mode == InvalidateOnly)
	for _, it := range items {
		e.cfg.Stats.Count(it.Result.Tier, it.Result.Outcome)
		if mode == On && isHit(it) && e.Sampled() {
			e.Check(ctx, it, loader)
		}
	}
	if mode == Shadow {
		e.shadow(ctx, items, loader)
	}
}

func (e *Executor[K, V]) release(items []*model.Item[K, V]) {
	if e.coordinator != nil {
		e.coordinator.Release(items)
	}
}
