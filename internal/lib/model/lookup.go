// Package model is the vocabulary that the executor, the adapter and the
// coordinator share. The public packages export its types under the same names.
package model

import (
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// Status is one of the five results of a lookup.
type Status uint8

// The results of a lookup.
const (
	Miss Status = iota
	Hit
	NegativeHit
	IncompatibleSchema
	Unavailable
)

func (s Status) String() string {
	return [...]string{"miss", "hit", "negative_hit", "incompatible_schema", "unavailable"}[s]
}

// Detail refines a Status.
type Detail uint8

// The details of a lookup.
const (
	NoDetail Detail = iota
	Absent
	Invalidated
	Expired
	OtherShape
	Undecodable
	Uncacheable
	Fresh
	Stale
	Quarantine
	FailFast
	Outage
)

func (d Detail) String() string {
	return [...]string{
		"", "absent", "invalidated", "expired", "other_shape", "undecodable", "uncacheable",
		"fresh", "stale", "quarantine", "fail_fast", "outage",
	}[d]
}

// Claim is the coordinator's answer.
type Claim uint8

// The answers to a claim.
const (
	ClaimNotNeeded Claim = iota // none was made, or the entry needs no lease
	Claimed
	Contended
	ClaimUnavailable
	ClaimIndeterminate
	Claims
)

func (c Claim) String() string {
	return [...]string{"not_needed", "claimed", "contended", "unavailable", "indeterminate"}[c]
}

// Address is where an entry lives.
type Address struct {
	// Names are the entry's Redis key, then the keys of its generations.
	Names []string
	Shard keys.Shard
	// Hash is more bits of the entry's digest.
	Hash uint64
}

// Sighting is what one lookup found.
type Sighting struct {
	Status Status
	Detail Detail
	// Local marks an answer from the near cache.
	Local bool
	// Lagging is whether a load that starts now may miss an invalidated write.
	Lagging bool
	// Followed is whether a push will tell of the entry's next change.
	Followed bool
	// Uncertain marks an Unavailable lookup that may have changed the entry.
	Uncertain bool
	// Refused marks an Unavailable lookup that a working server turned down.
	Refused bool
	Err     error

	// AsOf is when the request was sent. The sighting holds for callers who started earlier.
	AsOf mono.Time
	// Expires is the hard expiry, and LeaseEnds that of a live lease, or zero.
	Expires, LeaseEnds mono.Time
	Floor              envelope.Revision

	// Entry has a Token only if it is a valid observation.
	Entry envelope.Envelope
	View  *conn.View
}

// NeedsLoad reports whether a fill is called for.
func (s *Sighting) NeedsLoad() bool { return s.Status == Miss || s.Detail == Stale }

// Leased reports whether somebody holds the entry's lease.
func (s *Sighting) Leased() bool { return s.LeaseEnds != 0 }

// Item is one key on its way through a read.
type Item[K comparable, V any] struct {
	Key K
	Address
	// Room saves an allocation for the Names of an untagged entry.
	Room [2]string
	Seen Sighting
	// Op is the item's request in progress.
	Op   conn.Op
	self [1]*Item[K, V]
	ops  [1]*conn.Op

	// Attempt names one try to fill the entry, and owns its lease.
	Attempt string
	Claim   Claim
	Fill    Fill

	// Result.Value is the value that was seen, until a load replaces it.
	Result Result[V]
	Err    error
}

// Holding reports whether the item's attempt has the lease.
func (it *Item[K, V]) Holding() bool { return it.Claim == Claimed }

// Alone is a batch of this item.
func (it *Item[K, V]) Alone() []*Item[K, V] {
	it.self[0] = it
	return it.self[:]
}

// Adopt gives the item another's key and address, and no pointer into that item.
func (it *Item[K, V]) Adopt(other *Item[K, V]) {
	it.Key, it.Address = other.Key, other.Address
	it.Names = append(it.Room[:0], other.Names...)
}

// Ops lists the items' ops.
func Ops[K comparable, V any](items []*Item[K, V]) []*conn.Op {
	if len(items) == 1 {
		items[0].ops[0] = &items[0].Op
		return items[0].ops[:]
	}
	ops := make([]*conn.Op, len(items))
	for i, it := range items {
		ops[i] = &it.Op
	}
	return ops
}
