package fencecache

import (
	"github.com/fencecache/fencecache/executor"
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
type Outcome = executor.Outcome

// The outcomes of a read.
const (
	OutcomeFailed          = executor.OutcomeFailed          // an error other than ErrNotFound
	OutcomeHit             = executor.OutcomeHit             // a fresh cached value
	OutcomeNegativeHit     = executor.OutcomeNegativeHit     // a cached ErrNotFound
	OutcomeLoaded          = executor.OutcomeLoaded          // the source's answer after a miss
	OutcomeRefreshed       = executor.OutcomeRefreshed       // the source's answer in place of a stale value
	OutcomeRefreshDeferred = executor.OutcomeRefreshDeferred // a stale value whose refresh is somebody else's
	OutcomeStaleFallback   = executor.OutcomeStaleFallback   // a stale value whose refresh failed, now or a moment ago
	// OutcomeBypassed is the source's answer without the cache: Redis is
	// unavailable, an invalidation is pending, the entry has a newer schema, or the mode says so.
	OutcomeBypassed = executor.OutcomeBypassed
	// OutcomeOutageCopy is a local copy that Redis could not confirm. It may be
	// old, and only a region with ServeDuringOutage gives it.
	OutcomeOutageCopy = executor.OutcomeOutageCopy
)

// Tier is where a result came from.
type Tier = executor.Tier

// The tiers.
const (
	TierSource = executor.TierSource // the loader
	TierRedis  = executor.TierRedis  // Redis
	TierLocal  = executor.TierLocal  // the near cache
)

// FillOutcome says what became of a loaded value.
type FillOutcome = executor.FillOutcome

// The outcomes of a fill.
const (
	FillNone          = executor.FillNone          // nothing was loaded
	FillStored        = executor.FillStored        // it is in Redis
	FillInvalidated   = executor.FillInvalidated   // refused: invalidated or lost since the load began
	FillSuperseded    = executor.FillSuperseded    // refused: another fill or write came first
	FillBelowFloor    = executor.FillBelowFloor    // refused: its revision is too old
	FillNewerSchema   = executor.FillNewerSchema   // refused: the entry belongs to a newer version
	FillDeclined      = executor.FillDeclined      // the loader called DontCache, or a refresh failed permanently
	FillTooLarge      = executor.FillTooLarge      // over RegionConfig.MaxValueBytes
	FillUnencodable   = executor.FillUnencodable   // the codec refused it, so only its own caller got it
	FillNotApplied    = executor.FillNotApplied    // Redis was bypassed or failed, and certainly did not store it
	FillIndeterminate = executor.FillIndeterminate // Redis failed, and may have stored it
)
