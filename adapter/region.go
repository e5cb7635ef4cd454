package adapter

import (
	"context"
	"errors"

	"github.com/fencecache/fencecache/internal/lib/model"
)

// Status is one of the five results of a lookup.
type Status = model.Status

// The results of a lookup.
const (
	// Miss calls for a load and a record.
	Miss = model.Miss
	// Hit has a value, Fresh or Stale.
	Hit = model.Hit
	// NegativeHit means that the source is known to have no such thing.
	NegativeHit = model.NegativeHit
	// IncompatibleSchema is an entry that this version cannot read: Quarantine or FailFast.
	IncompatibleSchema = model.IncompatibleSchema
	// Unavailable means that Redis failed, or that an invalidation of the key awaits a retry.
	Unavailable = model.Unavailable
)

// Detail refines a Status.
type Detail = model.Detail

// The details of a lookup.
const (
	Absent      = model.Absent      // Miss: nothing is stored
	Invalidated = model.Invalidated // Miss: the entry is of another generation
	Expired     = model.Expired     // Miss: past its hard expiry
	OtherShape  = model.OtherShape  // Miss: stored for another shape of the value only
	Undecodable = model.Undecodable // Miss: the payload cannot be read
	Uncacheable = model.Uncacheable // Miss: the last load was not to be cached
	Fresh       = model.Fresh       // Hit: before its soft expiry
	Stale       = model.Stale       // Hit: between its soft and hard expiry
	Quarantine  = model.Quarantine  // IncompatibleSchema: a newer schema; load, and leave it alone
	FailFast    = model.FailFast    // IncompatibleSchema: broken, retired or unknown
	Outage      = model.Outage      // Hit or NegativeHit: a local copy that Redis could not confirm
)

// Intent is the condition of a record.
type Intent = model.Intent

// The intents.
const (
	// OnlyIfAbsent stores if the lookup was a Miss and the entry has not changed since.
	OnlyIfAbsent = model.OnlyIfAbsent
	// OnlyIfObserved stores if the entry is still what the lookup saw, whatever that was.
	OnlyIfObserved = model.OnlyIfObserved
)

// FillOutcome says whether a record was stored, or why not. Its values are the Fill constants of package fencecache.
type FillOutcome = model.FillOutcome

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

// Token is one observation of one key's entry. Any invalidation voids it.
type Token[K comparable] struct {
	key  K
	name string // of the entry in Redis
	seen model.Sighting
}

var errForeignToken = errors.New("fencecache: the token is not from a lookup in this region")

// Region is lookup, record and invalidate with no policy: no single-flight, no
// lease, no refresh. It keeps the same promise as the reads built on it.
type Region[K comparable, V any] struct{ store *Store[K, V] }

// Region returns the store's interface for users.
func (s *Store[K, V]) Region() *Region[K, V] { return &Region[K, V]{store: s} }

// Lookup reads the key's entry from Redis. It fails only for an invalid key or when ctx ends.
func (r *Region[K, V]) Lookup(ctx context.Context, key K) (Lookup[K, V], error) {
	it := &model.Item[K, V]{Key: key}
	items := it.Alone()
	if err := r.store.Locate(it); err != nil {
		return Lookup[K, V]{}, err
	}
	if err := r.store.read(ctx, items, func(*model.Item[K, V]) bool { return false }); err != nil {
		return Lookup[K, V]{}, err
	}
	found := it.Seen.Detail
	if it.Seen.Status == Miss {
		r.store.Observe(items, false)
	}
	l := Lookup[K, V]{Status: it.Seen.Status, Detail: it.Seen.Detail, Err: it.Seen.Err, Token: Token[K]{key, it.Names[0], it.Seen}}
	if l.Status == Miss {
		l.Detail = found
	}
	if l.Status == Hit {
		l.Value = it.Result.Value
	}
	return l, nil
}

// Record stores a value that was loaded after the token's lookup. A refusal is
// an outcome; the error is for a value that cannot be encoded or a Redis failure.
func (r *Region[K, V]) Record(ctx context.Context, token Token[K], value V, intent Intent) (FillOutcome, error) {
	return r.record(ctx, token, &model.Item[K, V]{Result: model.Result[V]{Value: value}, Fill: model.Fill{Intent: intent}})
}

// RecordAbsent is Record for "the source has no such thing".
func (r *Region[K, V]) RecordAbsent(ctx context.Context, token Token[K], intent Intent) (FillOutcome, error) {
	return r.record(ctx, token, &model.Item[K, V]{Fill: model.Fill{Intent: intent, Absent: true}})
}

func (r *Region[K, V]) record(ctx context.Context, token Token[K], it *model.Item[K, V]) (FillOutcome, error) {
	it.Key, it.Seen = token.key, token.seen
	if err := errors.Join(ctx.Err(), r.store.Locate(it)); err != nil {
		return model.FillNotApplied, err
	}
	if it.Names[0] != token.name {
		return model.FillNotApplied, errForeignToken
	}
	r.store.Record(it.Alone())
	return it.Fill.Outcome, it.Fill.Err
}
