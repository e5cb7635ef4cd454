package adapter

import (
	"cmp"
	"context"
	"errors"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/nonce"
	"github.com/fencecache/fencecache/internal/lib/script"
)

func (s *Store[K, V]) target(key K) (Target, error) {
	text, err := s.keyText(nil, key)
	return Target{kind: keyTarget, region: s.name, text: string(text), floorTTL: s.cfg.HardTTL}, err
}

// Invalidate removes the keys' entries. A key with no text is reported, and does not hold up the others.
func (r *Region[K, V]) Invalidate(ctx context.Context, keys ...K) (InvalidationOutcome, error) {
	targets := make([]Target, 0, len(keys))
	var invalid error
	for _, key := range keys {
		target, err := r.store.target(key)
		if invalid = cmp.Or(invalid, err); err == nil {
			targets = append(targets, target)
		}
	}
	if len(targets) == 0 && invalid != nil {
		return NotApplied, invalid
	}
	outcome, err := r.store.backend.Invalidate(ctx, targets...)
	return outcome, errors.Join(err, invalid)
}

// InvalidateBefore removes the key's entry, and refuses later fills older than revision.
func (r *Region[K, V]) InvalidateBefore(ctx context.Context, key K, revision int64) (InvalidationOutcome, error) {
	target, err := r.store.target(key)
	if err != nil {
		return NotApplied, err
	}
	// Without a Revision function the floor is useless here, but the caller has
	// committed a write, so the invalidation still goes ahead.
	target.floor = envelope.Revision{N: revision, Set: true}
	outcome, err := r.store.backend.Invalidate(ctx, target)
	if r.store.cfg.Revision == nil {
		err = errors.Join(err, ErrNoRevision)
	}
	return outcome, err
}

// SetIfNewer replaces a live older value and leaves a live newer or equal one.
// Where none is live, or the value cannot be stored, it is InvalidateBefore.
func (r *Region[K, V]) SetIfNewer(ctx context.Context, key K, value V) (stored bool, err error) {
	s, b := r.store, r.store.backend
	target, err := s.target(key)
	if err != nil {
		return false, err
	}
	located, unusable := s.Locate(key)
	data, refusal, unencodable := s.pack(located.ID, value)
	if target.floor, err = s.revision(value); s.cfg.Revision == nil {
		err = ErrNoRevision
	}
	if unusable = errors.Join(cmp.Or(err, unencodable), unusable); unusable != nil || refusal != executor.FillNone {
		_, err := b.Invalidate(ctx, target)
		return false, errors.Join(unusable, err)
	}

	targets := []Target{target}
	own := b.expand(nil, b.spaces[0], targets)[0]
	write := script.Write{Revision: target.floor, Nonce: nonce.New(), Body: string(s.format.Append(nil, data)), Floor: own.floorTTL}
	write.Soft, write.Hard = s.ttls(s.cfg.SoftTTL, s.cfg.HardTTL)
	_, err = b.change(ctx, targets, func(t *tally) {
		op := script.SetIfNewer(located.Ticket.names, own.shard, write)
		b.pool.Run(&op)
		// A full server or a migrating slot refuses the write but takes an invalidation.
		if conn.Refused(op.Err) {
			t.uncertain = op.Uncertain
			b.remove(t, b.spaces, targets)
			return
		}
		t.add(&op)
		b.voidCopies(own, op.Err)
		stored = op.Err == nil && op.Number() == 1
		if b.remove(t, b.spaces[1:], targets); op.Err != nil {
			t.unconfirmed = targets
		}
	})
	return stored, err
}
