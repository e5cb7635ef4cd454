package model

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
type Outcome uint8

// The outcomes of a read. The root package documents each.
const (
	OutcomeFailed Outcome = iota
	OutcomeHit
	OutcomeNegativeHit
	OutcomeLoaded
	OutcomeRefreshed
	OutcomeRefreshDeferred
	OutcomeStaleFallback
	OutcomeBypassed
	OutcomeOutageCopy
	Outcomes
)

func (o Outcome) String() string {
	return [...]string{
		"failed", "hit", "negative_hit", "loaded", "refreshed", "refresh_deferred",
		"stale_fallback", "bypassed", "outage_copy",
	}[o]
}

// Tier is where a result came from.
type Tier uint8

// The tiers.
const (
	TierSource Tier = iota
	TierRedis
	TierLocal
	Tiers
)

func (t Tier) String() string { return [...]string{"source", "redis", "local"}[t] }

// InvalidationOutcome says what an invalidation did.
type InvalidationOutcome uint8

// The outcomes of an invalidation. The adapter package documents each.
const (
	AlreadyAbsent InvalidationOutcome = iota
	Removed
	NotApplied
	Indeterminate
	InvalidationOutcomes
)

func (o InvalidationOutcome) String() string {
	return [...]string{"already_absent", "invalidated", "not_applied", "indeterminate"}[o]
}
