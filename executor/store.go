package executor

import (
	"context"
	"time"
)

// Store is where values are cached. T is its ticket: what it must remember
// between a lookup and the fill that follows. The executor only hands tickets back.
//
// A method that takes found replaces each element with what it finds now. One
// that takes a context fails only when the context ends.
type Store[K comparable, V, T any] interface {
	// Locate begins a caller's read of a key. The result is Unavailable until it is looked up.
	Locate(key K) (Found[V, T], error)
	// Lookup may answer from this process's memory, and Follow may not.
	Lookup(ctx context.Context, keys []K, found []Found[V, T]) error
	Follow(ctx context.Context, found []Found[V, T]) error
	// Record stores each fill whose key was not invalidated since its ticket's lookup.
	Record(fills []Fill[V, T]) []Recorded[V, T]

	Sharing[T]
	Values[K, V]
}

// Sharing decides which callers may have a result that is not from their own lookup.
type Sharing[T any] interface {
	// Begin returns the ticket of a load that begins now.
	Begin(ticket T) T
	// MayShare reports whether a caller may have the result of a load, or of another's lookup.
	MayShare(result, caller T) bool
	// MayServeStale reports whether a later lookup of its key has left a stale value fit to serve.
	MayServeStale(stale, later T) bool
}

// Values copies and compares what is cached.
type Values[K comparable, V any] interface {
	// Clone returns a value that shares nothing mutable with its argument.
	Clone(value V) V
	// Detach and DetachKey also copy strings, which may point into a caller's buffer.
	Detach(value V) V
	DetachKey(key K) K
	// Equal reports whether a cached value is the loaded one.
	Equal(cached, loaded V) bool
}

// Coordinator lets one process load a key while the others wait.
type Coordinator[V, T any] interface {
	// Claim looks the entries up, and tries for the leases of those that need a load. It leaves none of those LeaseFree.
	Claim(found []Found[V, T])
	// Await waits for the leases of others. It calls ready with the indexes of
	// the entries that need wait no longer, until it has named all of them.
	Await(ctx context.Context, found []Found[V, T], deadline time.Time, ready func(indexes []int))
	// Release ends the leases that are ours.
	Release(found []Found[V, T])
}

// State is what a lookup found.
type State uint8

// The states.
const (
	Unavailable State = iota // the store was not asked, failed, or must leave the entry alone: load, and store nothing
	Missing                  // nothing usable is stored
	Stale                    // a value that is due for a refresh
	Fresh                    // a value
	NotFound                 // the source has no such thing
	Broken                   // the read must fail with Found.Err
)

// Found is the result of one lookup.
type Found[V, T any] struct {
	// ID names the entry. Keys with one ID are one key. It is written to the log.
	ID string
	// Version changes whenever the entry is replaced. It is empty if there is no entry to record against.
	Version string
	State   State
	Tier    Tier
	// Unconfirmed marks a local copy that may be old.
	Unconfirmed bool
	Lease       Lease
	// Value is set for Stale and Fresh, and belongs to the caller.
	Value V
	// Expires is when a Stale value may no longer be served.
	Expires time.Time
	// Err says why the entry is Broken, or why the store failed.
	Err    error
	Ticket T
}

// NeedsLoad reports whether a load should fill the entry.
func (f *Found[V, T]) NeedsLoad() bool { return f.State == Missing || f.State == Stale }

// Lease says who may load an entry.
type Lease struct {
	State LeaseState
	// Paused marks a LeaseTheirs that nobody holds: it keeps all from refreshing, after a failure.
	Paused bool
	// Watched is whether the store will tell of the entry's next change.
	Watched bool
	// Holder and Ends are set for LeaseOurs and LeaseTheirs.
	Holder string
	Ends   time.Time
}

// StaleOutcome is the outcome of a stale value that is served because of its lease.
func (l Lease) StaleOutcome() Outcome {
	if l.Paused {
		return OutcomeStaleFallback
	}
	return OutcomeRefreshDeferred
}

// LeaseState is the state of a [Lease].
type LeaseState uint8

// The states of a lease.
const (
	LeaseFree   LeaseState = iota // claim it before loading
	LeaseOurs                     // load, and then release it
	LeaseTheirs                   // another process is loading
	LeaseWaived                   // load without it
)

// Fill is a loader's answer for one key.
type Fill[V, T any] struct {
	Ticket T
	Value  V
	// Absent means that the source has no such thing.
	Absent bool
	// Declined means that it must not be stored, and that a stale value must go.
	Declined bool
	// Failed means that a refresh gave no answer, and that the store may pause further ones.
	Failed bool
	// TTL replaces the store's own TTLs unless it is zero.
	TTL time.Duration
}

// Recorded is what became of a [Fill].
type Recorded[V, T any] struct {
	Outcome FillOutcome
	// Value is the fill's value as a hit would give it.
	Value V
	// Err is set if the value must not be returned.
	Err    error
	Ticket T
}
