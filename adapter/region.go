package adapter

import (
	"cmp"
	"context"
	"errors"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
)

// Status is one of the five results of a lookup.
type Status uint8

// The results of a lookup.
const (
	// Miss calls for a load and a record.
	Miss Status = iota
	// Hit has a value, Fresh or Stale.
	Hit
	// NegativeHit means that the source is known to have no such thing.
	NegativeHit
	// IncompatibleSchema is an entry that this version cannot read: Quarantine or FailFast.
	IncompatibleSchema
	// Unavailable means that Redis failed, or that an invalidation of the key awaits a retry.
	Unavailable
)

func (s Status) String() string {
	return [...]string{"miss", "hit", "negative_hit", "incompatible_schema", "unavailable"}[s]
}

// Detail refines a Status.
type Detail uint8

// The details of a lookup.
const (
	noDetail    Detail = iota
	Absent             // Miss: nothing is stored
	Invalidated        // Miss: the entry is of another generation
	Expired            // Miss: past its hard expiry
	OtherShape         // Miss: stored for another shape of the value only
	Undecodable        // Miss: the payload cannot be read
	Uncacheable        // Miss: the last load was not to be cached
	Fresh              // Hit: before its soft expiry
	Stale              // Hit: between its soft and hard expiry
	Quarantine         // IncompatibleSchema: a newer schema; load, and leave it alone
	FailFast           // IncompatibleSchema: broken, retired or unknown
	Outage             // Hit or NegativeHit: a local copy that Redis could not confirm
)

func (d Detail) String() string {
	return [...]string{
		"", "absent", "invalidated", "expired", "other_shape", "undecodable", "uncacheable", "fresh", "stale", "quarantine", "fail_fast", "outage",
	}[d]
}

// Intent is the condition of a record.
type Intent uint8

// The intents.
const (
	// OnlyIfObserved stores if the entry is still what the lookup saw, whatever that was.
	OnlyIfObserved Intent = iota
	// OnlyIfAbsent stores if the lookup was a Miss and the entry has not changed since.
	OnlyIfAbsent
)

// FillOutcome says whether a record was stored, or why not. Its values are the Fill constants of package fencecache.
type FillOutcome = executor.FillOutcome

// Lookup is what Redis holds for a key.
type Lookup[K comparable, V any] struct {
	Status Status
	Detail Detail
	// Value is set for a Hit.
	Value V
	// Err says why the lookup is Unavailable or FailFast.
	Err error
	// Token goes to Record. Take it before reading the source.
	Token Token[K]
}

// Token is what one lookup saw of one key's entry. Any invalidation voids it.
type Token[K comparable] struct {
	status Status
	ticket Ticket
}

var errForeignToken = errors.New("fencecache: the token is not from a lookup in this region")

// Region is lookup, record and invalidate with no policy: no single-flight, no
// lease, no refresh. It keeps the same promise as the reads built on it.
type Region[K comparable, V any] struct{ store *Store[K, V] }

// Region returns the store's interface for single keys.
func (s *Store[K, V]) Region() *Region[K, V] { return &Region[K, V]{store: s} }

var statuses = [...]Status{
	executor.Unavailable: Unavailable, executor.Missing: Miss, executor.Stale: Hit,
	executor.Fresh: Hit, executor.NotFound: NegativeHit, executor.Broken: IncompatibleSchema,
}

// Lookup reads the key's entry from Redis. It fails only for an invalid key or when ctx ends.
func (r *Region[K, V]) Lookup(ctx context.Context, key K) (Lookup[K, V], error) {
	located, err := r.store.Locate(key)
	if err != nil {
		return Lookup[K, V]{}, err
	}
	found, batch := []executor.Found[V, Ticket]{located}, &conn.Batch{Ops: []conn.Op{get(&located.Ticket, false)}}
	if err := r.store.exchange(ctx, found, batch); err != nil {
		return Lookup[K, V]{}, err
	}
	f := &found[0]
	r.store.serveDuringOutage(key, f, &batch.Ops[0])
	whyMissing := f.Ticket.detail
	if f.State == executor.Missing {
		r.store.observe(found, r.store.observing)
	}
	l := Lookup[K, V]{Status: statuses[f.State], Detail: f.Ticket.detail, Value: f.Value, Err: f.Err}
	if l.Status == Miss {
		l.Detail = whyMissing
	} else if l.Detail == Quarantine {
		l.Status = IncompatibleSchema
	}
	l.Token = Token[K]{l.Status, f.Ticket}
	return l, nil
}

// Record stores a value that was loaded after the token's lookup. A refusal is
// an outcome; the error is for a value that cannot be encoded or a Redis failure.
func (r *Region[K, V]) Record(ctx context.Context, token Token[K], value V, intent Intent) (FillOutcome, error) {
	return r.record(ctx, token, executor.Fill[V, Ticket]{Ticket: token.ticket, Value: value}, intent)
}

// RecordAbsent is Record for "the source has no such thing".
func (r *Region[K, V]) RecordAbsent(ctx context.Context, token Token[K], intent Intent) (FillOutcome, error) {
	return r.record(ctx, token, executor.Fill[V, Ticket]{Ticket: token.ticket, Absent: true}, intent)
}

func (r *Region[K, V]) record(ctx context.Context, token Token[K], fill executor.Fill[V, Ticket], intent Intent) (FillOutcome, error) {
	switch t := &token.ticket; {
	case ctx.Err() != nil:
		return executor.FillNotApplied, ctx.Err()
	case t.address == nil || t.names[1] != r.store.generations[t.shard]:
		return executor.FillNotApplied, errForeignToken
	case intent == OnlyIfAbsent && token.status != Miss && t.token != "":
		return executor.FillSuperseded, nil
	}
	recorded := r.store.Record([]executor.Fill[V, Ticket]{fill})[0]
	if recorded.Outcome == executor.FillBelowFloor {
		return recorded.Outcome, nil
	}
	return recorded.Outcome, cmp.Or(recorded.Err, recorded.Ticket.failure)
}
