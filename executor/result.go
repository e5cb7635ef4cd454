package executor

// Result is a value and how the read went. fencecache.Result explains the fields.
type Result[V any] struct {
	Value   V
	Outcome Outcome
	Tier    Tier
	Stored  bool
	Fill    FillOutcome
}

// Outcome says why a read gave what it gave.
type Outcome uint8

// The outcomes of a read, which package fencecache explains, and their number.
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
		"failed", "hit", "negative_hit", "loaded", "refreshed", "refresh_deferred", "stale_fallback", "bypassed", "outage_copy",
	}[o]
}

func (o Outcome) isHit() bool { return o == OutcomeHit || o == OutcomeNegativeHit }

// Tier is where a result came from.
type Tier uint8

// The tiers, and their number.
const (
	TierSource Tier = iota
	TierRedis
	TierLocal
	Tiers
)

func (t Tier) String() string { return [...]string{"source", "redis", "local"}[t] }

// FillOutcome says what became of a loaded value.
type FillOutcome uint8

// The outcomes of a fill, which package fencecache explains, and their number.
const (
	FillNone FillOutcome = iota
	FillStored
	FillInvalidated
	FillSuperseded
	FillBelowFloor
	FillNewerSchema
	FillDeclined
	FillTooLarge
	FillUnencodable
	FillNotApplied
	FillIndeterminate
	FillOutcomes
)

func (o FillOutcome) String() string {
	return [...]string{
		"none", "stored", "invalidated", "superseded", "below_floor", "newer_schema",
		"declined", "too_large", "unencodable", "not_applied", "indeterminate",
	}[o]
}
