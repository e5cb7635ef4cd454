package model

import (
	"time"

	"github.com/fencecache/fencecache/internal/lib/envelope"
)

// Intent is the condition of a record.
type Intent uint8

// The intents. Both need the entry to be still the one observed.
const (
	OnlyIfObserved Intent = iota
	OnlyIfAbsent
)

// Fill is a load's result on its way into Redis.
type Fill struct {
	Absent bool
	// Declined is the loader's "don't cache this".
	Declined bool
	Intent   Intent
	// TTL replaces the region's TTLs unless it is zero.
	TTL time.Duration

	Outcome  FillOutcome
	Revision envelope.Revision
	// Written is whether the observed envelope, and so its lease, was replaced.
	Written bool
	Err     error
}

// FillOutcome says what became of a loaded value.
type FillOutcome uint8

// The outcomes of a fill. The root package documents each.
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
