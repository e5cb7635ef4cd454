package fencecache

import (
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// Result is a value and how the read went.
type Result[V any] struct {
	// Value is the caller's own copy.
	Value V
	// Outcome says why the caller got this value.
	Outcome Outcome
	// Tier says where it came from.
	Tier Tier
	// Stored is whether this read's load, its own or a shared one, went into Redis.
	Stored bool
	// Fill says what became of that load.
	Fill FillOutcome
}

// Outcome says why a read gave what it gave.
type Outcome = model.Outcome

// The outcomes of a read.
const (
	// OutcomeFailed comes with an error other than ErrNotFound.
	OutcomeFailed = model.OutcomeFailed
	// OutcomeHit is a fresh cached value.
	OutcomeHit = model.OutcomeHit
	// OutcomeNegativeHit is a cached ErrNotFound.
	OutcomeNegativeHit = model.OutcomeNegativeHit
	// OutcomeLoaded is the source's answer after a miss.
	OutcomeLoaded = model.OutcomeLoaded
	// OutcomeRefreshed is the source's answer in place of a stale value.
	OutcomeRefreshed = model.OutcomeRefreshed
	// OutcomeRefreshDeferred is a stale value whose refresh is somebody else's.
	OutcomeRefreshDeferred = model.OutcomeRefreshDeferred
	// OutcomeStaleFallback is a stale value whose refresh failed.
	OutcomeStaleFallback = model.OutcomeStaleFallback
	// OutcomeBypassed is the source's answer without the cache: Redis is
	// unavailable, an invalidation is pending, the entry has a newer schema, or the mode says so.
	OutcomeBypassed = model.OutcomeBypassed
	// OutcomeOutageCopy is a local copy that Redis could not confirm. It may be
	// old, and only a region with ServeDuringOutage gives it.
	OutcomeOutageCopy = model.OutcomeOutageCopy
)

// Tier is where a result came from.
type Tier = model.Tier

// The tiers.
const (
	TierSource = model.TierSource // the loader
	TierRedis  = model.TierRedis  // Redis
	TierLocal  = model.TierLocal  // the near cache
)

// FillOutcome says what became of a loaded value.
type FillOutcome = model.FillOutcome

// The outcomes of a fill.
const (
	FillNone          = model.FillNone          // nothing was loaded
	FillStored        = model.FillStored        // it is in Redis
	FillInvalidated   = model.FillInvalidated   // refused: invalidated or lost since the load began
	FillSuperseded    = model.FillSuperseded    // refused: another fill or write came first
	FillBelowFloor    = model.FillBelowFloor    // refused: its revision is too old
	FillNewerSchema   = model.FillNewerSchema   // refused: the entry belongs to a newer version
	FillDeclined      = model.FillDeclined      // the loader called DontCache
	FillTooLarge      = model.FillTooLarge      // over RegionConfig.MaxValueBytes
	FillUnencodable   = model.FillUnencodable   // the codec refused it
	FillNotApplied    = model.FillNotApplied    // Redis was bypassed or failed, and certainly did not store it
	FillIndeterminate = model.FillIndeterminate // Redis failed, and may have stored it
)

type (
	// Stats is a client's counts since it was opened, and its present state:
	// Regions by name, Nodes, Invalidations by adapter.InvalidationOutcome,
	// and PendingInvalidations.
	Stats = telemetry.Stats
	// RegionStats is one region's counts: Results[tier][outcome], Fills[outcome],
	// Loads, LoadFailures, Loading, LeasesClaimed, LeasesContended, Refusals,
	// FenceLapses, Undecodable, ShadowChecks and ShadowMismatches.
	RegionStats = telemetry.RegionStats
	// NodeStatus describes one Redis primary: its Addr, whether it is Up (if
	// not, Err says why), and whether it has client Tracking.
	NodeStatus = conn.NodeStatus
)
