package adapter

import (
	"context"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/nonce"
)

// Lookup sets each item's sighting, from a local copy or a plain read. It
// changes nothing in Redis, and fails only when ctx ends.
func (s *Store[K, V]) Lookup(ctx context.Context, items []*model.Item[K, V]) (err error) {
	if s.near != nil {
		if items, err = s.lookupLocal(ctx, items); err != nil {
			return err
		}
	}
	return s.read(ctx, items, func(it *model.Item[K, V]) bool { return s.near != nil && s.near.Wanted(it.Hash) })
}

// Follow is Lookup that always goes to Redis, and asks for a push at the entries' next change.
func (s *Store[K, V]) Follow(ctx context.Context, items []*model.Item[K, V]) error {
	return s.read(ctx, items, func(*model.Item[K, V]) bool { return true })
}

func (s *Store[K, V]) read(ctx context.Context, items []*model.Item[K, V], track func(*model.Item[K, V]) bool) error {
	if len(items) == 0 {
		return nil
	}
	ops := model.Ops(items)
	var marks []fence.Mark
	for i, it := range items {
		*ops[i] = conn.Op{Command: conn.Get, Keys: it.Names, Shard: it.Shard, Track: track(it)}
		if ops[i].Track && s.near != nil {
			if marks == nil {
				marks = make([]fence.Mark, len(items))
			}
			marks[i] = s.backend.pool.Versions.Mark(it.Names)
		}
	}
	if err := s.exchange(ctx, items, ops); err != nil {
		return err
	}
	for i, it := range items {
		if op := ops[i]; s.classify(it, op) && op.Track {
			it.Seen.Followed = op.Stamp.Fence != nil
			if s.near != nil {
				s.keepCopy(it, op, marks[i])
			}
		}
	}
	return nil
}

// Observe is Lookup that leaves an observation for a fill to be recorded
// against. With claim set, it takes the lease in the same step.
func (s *Store[K, V]) Observe(items []*model.Item[K, V], claim bool) {
	policy := s.observing
	if claim {
		policy = s.claiming
	}
	ops := model.Ops(items)
	for i, it := range items {
		if it.Attempt == "" {
			it.Attempt = nonce.New()
		}
		// The script cannot see that a value has another shape or does not decode.
		var unusable string
		if seen := &it.Seen; seen.NeedsLoad() && seen.Entry.Kind < envelope.Placeholder {
			unusable = seen.Entry.Token
		}
		*ops[i] = s.backend.cfg.Scripts.Observe(it.Names, it.Shard, policy, it.Attempt, unusable)
	}
	_ = s.exchange(context.Background(), items, ops) // only a context can fail it
	for i, it := range items {
		s.classify(it, ops[i])
	}
}

// exchange sends the ops of the items that no failed invalidation covers.
func (s *Store[K, V]) exchange(ctx context.Context, items []*model.Item[K, V], ops []*conn.Op) error {
	b := s.backend
	b.fleet.join()
	if b.Pending() == 0 || b.group.Context().Err() != nil {
		return b.pool.Do(ctx, ops)
	}
	var allowed []*conn.Op
	for i, it := range items {
		if floor, covered := b.backlog.covers(it.Names); covered {
			ops[i].Err, it.Seen.Floor = errPending, it.Seen.Floor.Max(floor)
		} else {
			allowed = append(allowed, ops[i])
		}
	}
	return b.pool.Do(ctx, allowed)
}

// Bypass gives an item the sighting of a lookup that could not be made.
func (s *Store[K, V]) Bypass(it *model.Item[K, V]) {
	it.Seen = model.Sighting{Status: model.Unavailable, Floor: it.Seen.Floor, Lagging: s.cfg.SourceLag > 0, AsOf: mono.Now()}
}
