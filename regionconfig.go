package fencecache

import (
	"time"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/executor"
)

// Codec stores and copies values. Package codec has the default and a JSON
// one, and codec/protocodec one for protobuf messages.
type Codec[V any] = codec.Codec[V]

// RegionConfig configures a [Region]. The zero value works.
type RegionConfig[K comparable, V any] struct {
	// SoftTTL is how long a value is fresh, and HardTTL how long it is kept; in
	// between it is stale and gets refreshed. The defaults are 30 s and 5 min.
	// If only one is set, the other keeps that ratio of 1 to 10.
	SoftTTL, HardTTL time.Duration
	// NegativeTTL is how long ErrNotFound is cached. The default is 10 s, or HardTTL if that is less.
	NegativeTTL time.Duration
	// NotFound is the source's own "no rows", such as sql.ErrNoRows. A loader's error that
	// matches it counts as ErrNotFound, and callers' errors match both, on hits too.
	NotFound error
	// Jitter is the largest share by which a TTL is shortened at random. The default is 0.1.
	Jitter float64
	// DisableJitter makes TTLs exact.
	DisableJitter bool

	// Revision gives a value's version in the source, which only ever rises.
	// InvalidateBefore and SetIfNewer need it.
	Revision func(V) int64
	// SourceLag is the longest that the loader's replica lags. A fill that may
	// have begun within it of an invalidation is kept only until it has passed.
	SourceLag time.Duration
	// Tags gives an entry's tags, at most 32, for InvalidateTag. It must depend on the key alone.
	Tags func(K) []string
	// OwnKeyText accepts a key type whose text is not that of its database column, such as
	// pgtype.UUID or an enum with MarshalText. Triggers and the CLI must then use [KeyText]'s text.
	OwnKeyText bool

	// Codec defaults to codec.Default.
	Codec Codec[V]
	// ReadOnly promises that no caller changes a result, so that values with
	// slices, maps or pointers are shared instead of copied.
	ReadOnly bool
	// CompressAbove is the size in bytes above which an encoded value is compressed. The default is never.
	CompressAbove int
	// MaxValueBytes bounds an encoded value, before compression. A larger one is
	// returned but not cached. The default is 8 MiB, and the most is 64 MiB.
	MaxValueBytes int
	// ReloadBrokenEntries replaces a broken envelope instead of returning a [SchemaError].
	ReloadBrokenEntries bool

	// DisableNearCache sends every read to Redis.
	DisableNearCache bool
	// NearCacheBytes bounds the heap of the region's local copies. The default is 32 MiB.
	NearCacheBytes int64
	// ServeDuringOutage lets local copies be served for this long after Redis
	// last confirmed them, while it is unreachable. It gives up the promise for
	// other pods' writes; such a read has OutcomeOutageCopy.
	ServeDuringOutage time.Duration

	// BackgroundRefresh returns a stale value at once and refreshes it behind the caller. The
	// loader then outlives the call, so pass a context that is not reused, such as the http.Request's:
	// never a *gin.Context, a fiber.Ctx or a *fasthttp.RequestCtx. The loader must not capture one either.
	BackgroundRefresh bool
	// DisableStaleFallback returns a refresh's error instead of the stale value.
	DisableStaleFallback bool
	// DisableLease lets every pod load a key for itself.
	DisableLease bool
	// DisableLeaseWait makes a miss load at once, even if another pod is loading the key.
	DisableLeaseWait bool

	// LoadTimeout is the deadline of a loader call. The default is 10 s.
	LoadTimeout time.Duration
	// LeaseWait is how long a miss waits for another pod's load before it starts its own. The default is LoadTimeout.
	LeaseWait time.Duration
	// BulkheadWait is how long a load waits for a slot. The default is LoadTimeout.
	BulkheadWait time.Duration
	// WaitTimeout is how long a caller waits for loads in all. The default is the sum of the three above.
	WaitTimeout time.Duration
	// MaxConcurrentLoads is the bulkhead: the region's source calls at one time. The default is 128.
	MaxConcurrentLoads int
	// MaxKeysInFlight bounds the keys being loaded or waiting to be. The default is 262,144.
	MaxKeysInFlight int
	// MaxWaitersPerKey bounds the callers of one load. The default is 100,000.
	MaxWaitersPerKey int
	// MaxBatchSize splits a batch's load into calls of at most this many keys. The default is one call.
	MaxBatchSize int

	// ShadowRate is the share of hits, from 0 to 1, that are compared with the
	// source in the background. That finds the write path that does not invalidate.
	// As with BackgroundRefresh, pass a context that is not reused.
	ShadowRate float64
	// ShadowGrace is how long an invalidation may trail its commit before a
	// difference counts as a mismatch. The default is 1 s.
	ShadowGrace time.Duration
}

func (c *RegionConfig[K, V]) store() adapter.RegionConfig[K, V] {
	return adapter.RegionConfig[K, V]{
		SoftTTL: c.SoftTTL, HardTTL: c.HardTTL, NegativeTTL: c.NegativeTTL, Jitter: c.Jitter, DisableJitter: c.DisableJitter,
		Revision: c.Revision, SourceLag: c.SourceLag, Tags: c.Tags, OwnKeyText: c.OwnKeyText,
		Codec: c.Codec, ReadOnly: c.ReadOnly, CompressAbove: c.CompressAbove, MaxValueBytes: c.MaxValueBytes,
		ReloadBrokenEntries: c.ReloadBrokenEntries, DisableLease: c.DisableLease,
		DisableNearCache: c.DisableNearCache, NearCacheBytes: c.NearCacheBytes, ServeDuringOutage: c.ServeDuringOutage,
	}
}

func (c *RegionConfig[K, V]) policy() executor.RegionConfig {
	return executor.RegionConfig{
		NotFound: c.NotFound, BackgroundRefresh: c.BackgroundRefresh, DisableStaleFallback: c.DisableStaleFallback,
		LoadTimeout: c.LoadTimeout, BulkheadWait: c.BulkheadWait, WaitTimeout: c.WaitTimeout,
		LeaseWait: c.LeaseWait, DisableLeaseWait: c.DisableLeaseWait || c.DisableLease,
		MaxConcurrentLoads: c.MaxConcurrentLoads, MaxKeysInFlight: c.MaxKeysInFlight,
		MaxWaitersPerKey: c.MaxWaitersPerKey, MaxBatchSize: c.MaxBatchSize, ShadowRate: c.ShadowRate, ShadowGrace: c.ShadowGrace,
	}
}
