package fencecache

import (
	"context"
	"time"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/executor"
)

// SetTTL lets a loader, with its context, choose how long its result is
// cached: fresh for ttl (less jitter) and then gone, with no stale period. It
// applies to an absence too, and to every key of a batch. A ttl that is not
// positive is [DontCache]. Outside a loader it does nothing.
func SetTTL(ctx context.Context, ttl time.Duration) { executor.SetTTL(ctx, ttl) }

// SetKeyTTL is [SetTTL] for one key of a batch. K must be the region's key
// type; with another, nothing of the load is cached.
func SetKeyTTL[K comparable](ctx context.Context, key K, ttl time.Duration) {
	executor.SetKeyTTL(ctx, key, ttl)
}

// DontCache lets a loader, with its context, keep its result to its own caller: it is
// not stored, and other callers of the key run their own loaders. The same goes for an
// outer loader that reads it. A stale value of the key is dropped. No later SetTTL undoes it.
func DontCache(ctx context.Context) { executor.SetTTL(ctx, 0) }

// SourceMayLag tells a loader that its load may have begun within
// RegionConfig.SourceLag of an invalidation, so that it can read the primary.
func SourceMayLag(ctx context.Context) bool {
	return executor.AnyTicket(ctx, (*adapter.Ticket).Lagging)
}

// Floor tells a loader the revision below which its value for the key will be
// refused, if there is one, so that it can read the primary when a replica is behind.
func Floor[K comparable](ctx context.Context, key K) (revision int64, ok bool) {
	ticket, _ := executor.Ticket[adapter.Ticket](ctx, key)
	return ticket.Floor()
}
