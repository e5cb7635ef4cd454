package adapter

import (
	"context"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/fence"
)

// Lookup reads the entries from local copies or from Redis, and changes nothing there.
func (s *Store[K, V]) Lookup(ctx context.Context, keys []K, found []executor.Found[V, Ticket]) error {
	if s.near == nil {
		return s.read(ctx, found, false)
	}
	local, err := s.lookupLocal(ctx, keys, found)
	if err != nil {
		return err
	}
	ops := make([]conn.Op, len(found))
	var marks []fence.Mark
	for i := range found {
		if t := &found[i].Ticket; local == nil || local[i] == nil {
			if ops[i] = get(t, s.near.Wanted(t.hash)); ops[i].Track {
				if marks == nil {
					marks = make([]fence.Mark, len(found))
				}
				marks[i] = s.backend.pool.Versions.Mark(t.names) // before the read; see fence.Versions
			}
		}
	}
	if err := s.exchange(ctx, found, ops); err != nil {
		return err
	}
	for i := range ops {
		if ops[i].Track && ops[i].Err == nil {
			s.keepCopy(keys[i], &found[i], &ops[i], marks[i])
		}
		s.serveDuringOutage(keys[i], &found[i], &ops[i])
	}
	return nil
}

// Follow reads the entries from Redis, and asks for a push at their next change.
func (s *Store[K, V]) Follow(ctx context.Context, found []executor.Found[V, Ticket]) error {
	return s.read(ctx, found, true)
}

// Watch calls changed for each push about one of the entries.
func (s *Store[K, V]) Watch(ids []string, changed func(id string)) (stop func()) {
	return s.backend.pool.Watchers.Watch(ids, changed)
}

func (s *Store[K, V]) read(ctx context.Context, found []executor.Found[V, Ticket], track bool) error {
	ops := make([]conn.Op, len(found))
	for i := range found {
		ops[i] = get(&found[i].Ticket, track)
	}
	return s.exchange(ctx, found, ops)
}

func get(t *Ticket, track bool) conn.Op {
	return conn.Op{Command: conn.Get, Keys: t.names, Shard: t.shard, Track: track}
}

// exchange sends each entry's op, if it has one, and classifies the replies. An
// entry that a failed invalidation covers is not asked for, since Redis may have its old value.
func (s *Store[K, V]) exchange(ctx context.Context, found []executor.Found[V, Ticket], ops []conn.Op) error {
	b := s.backend
	b.fleet.join()
	if b.Pending() > 0 && b.group.Context().Err() == nil {
		for i := range ops {
			t := &found[i].Ticket
			if floor, covered := b.backlog.covers(t.names); covered && ops[i].Command != nil {
				ops[i].Err, t.floor = errPending, t.floor.Max(floor)
			}
		}
	}
	if err := b.pool.Do(ctx, conn.Unsent(ops)); err != nil {
		return err
	}
	for i := range ops {
		if ops[i].Command != nil {
			s.classify(&found[i], &ops[i])
		}
	}
	return nil
}
