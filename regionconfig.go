package fencecache

import (
	"cmp"
	"time"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/coordination"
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

	// BackgroundRefresh returns a stale value at once and refreshes it behind the caller.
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
	ShadowRate float64
	// ShadowGrace is how long an invalidation may trail its commit before a
	// difference counts as a mismatch. The default is 1 s.
	ShadowGrace time.Duration
}

const (
	hardPerSoft   = 10
	maxValueBytes = 64 << 20
	// An observation outlasts the longest load by this much.
	holdMargin = 5 * time.Second
)

// complete checks the config and fills in its defaults.
func (c *RegionConfig[K, V]) complete() error {
	s := settings{of: "RegionConfig"}
	c.completeTTLs(&s)
	s.duration("SourceLag", &c.SourceLag, minTimeout, 0)

	if c.Codec == nil {
		var err error
		if c.Codec, err = codec.Default[V](); err != nil {
			s.refuse("Codec", "is unset, and the default cannot store the value type: %w", err)
		}
	}
	setCount(&s, "CompressAbove", &c.CompressAbove, 0)
	setCount(&s, "MaxValueBytes", &c.MaxValueBytes, 8<<20)
	if c.MaxValueBytes > maxValueBytes {
		s.refuse("MaxValueBytes", "is %d, above the limit of %d", c.MaxValueBytes, maxValueBytes)
	}

	setCount(&s, "NearCacheBytes", &c.NearCacheBytes, 32<<20)
	s.duration("ServeDuringOutage", &c.ServeDuringOutage, minTTL, 0)
	if c.DisableNearCache {
		c.NearCacheBytes = 0
		if c.ServeDuringOutage > 0 {
			s.refuse("ServeDuringOutage", "needs the near cache, but DisableNearCache is set")
		}
	}

	s.duration("LoadTimeout", &c.LoadTimeout, minTimeout, 10*time.Second)
	s.duration("LeaseWait", &c.LeaseWait, minTimeout, c.LoadTimeout)
	s.duration("BulkheadWait", &c.BulkheadWait, minTimeout, c.LoadTimeout)
	s.duration("WaitTimeout", &c.WaitTimeout, minTimeout, c.LeaseWait+c.BulkheadWait+c.LoadTimeout)
	if c.DisableLeaseWait {
		c.LeaseWait = 0
	}
	setCount(&s, "MaxConcurrentLoads", &c.MaxConcurrentLoads, 128)
	setCount(&s, "MaxKeysInFlight", &c.MaxKeysInFlight, 1<<18)
	setCount(&s, "MaxWaitersPerKey", &c.MaxWaitersPerKey, 100_000)
	setCount(&s, "MaxBatchSize", &c.MaxBatchSize, 0)

	s.share("ShadowRate", c.ShadowRate, 1)
	s.duration("ShadowGrace", &c.ShadowGrace, minTimeout, time.Second)
	return s.err()
}

func (c *RegionConfig[K, V]) completeTTLs(s *settings) {
	soft := 30 * time.Second
	if c.HardTTL != 0 {
		soft = min(max(c.HardTTL/hardPerSoft, minTTL), c.HardTTL)
	}
	s.duration("SoftTTL", &c.SoftTTL, minTTL, soft)
	s.duration("HardTTL", &c.HardTTL, minTTL, min(c.SoftTTL, executor.MaxTTL/hardPerSoft)*hardPerSoft)
	if len(s.errs) == 0 && c.SoftTTL > c.HardTTL {
		s.refuse("SoftTTL", "(%v) is above HardTTL (%v)", c.SoftTTL, c.HardTTL)
	}
	s.duration("NegativeTTL", &c.NegativeTTL, minTTL, min(10*time.Second, c.HardTTL))
	s.share("Jitter", c.Jitter, 0.5)
	if c.Jitter = cmp.Or(c.Jitter, 0.1); c.DisableJitter {
		c.Jitter = 0
	}
}

func (c *RegionConfig[K, V]) store(name string) adapter.StoreConfig[K, V] {
	return adapter.StoreConfig[K, V]{
		Name: name, SoftTTL: c.SoftTTL, HardTTL: c.HardTTL, NegativeTTL: c.NegativeTTL, Jitter: c.Jitter,
		Revision: c.Revision, SourceLag: c.SourceLag, Tags: c.Tags,
		Codec: c.Codec, ReadOnly: c.ReadOnly, CompressAbove: c.CompressAbove, MaxValueBytes: c.MaxValueBytes,
		ReloadBroken: c.ReloadBrokenEntries, NearCacheBytes: c.NearCacheBytes, ServeDuringOutage: c.ServeDuringOutage,
		Hold: c.BulkheadWait + c.LoadTimeout + holdMargin, Lease: coordination.Term,
	}
}

func (c *RegionConfig[K, V]) executor() executor.Config {
	return executor.Config{
		MaxKeysInFlight: c.MaxKeysInFlight, MaxWaitersPerKey: c.MaxWaitersPerKey,
		MaxConcurrentLoads: c.MaxConcurrentLoads, MaxBatchSize: c.MaxBatchSize,
		WaitTimeout: c.WaitTimeout, BulkheadWait: c.BulkheadWait, LoadTimeout: c.LoadTimeout, LeaseWait: c.LeaseWait,
		BackgroundRefresh: c.BackgroundRefresh, StaleFallback: !c.DisableStaleFallback,
		ShadowRate: c.ShadowRate, ShadowGrace: c.ShadowGrace,
	}
}
