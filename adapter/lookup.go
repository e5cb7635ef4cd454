package adapter

import (
	"context"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/fence"
)

// Lookup reads the entries from local copies or from Redis, and changes nothing there.
func (s *Store[K, V]) Lookup(ctx context.Context, keys []K, found []executor.Found[V, Ticket]) error {
	local, err := s.lookupLocal(ctx, keys, found)
	if err != nil {
		return err
	}
	batch := conn.NewBatch(len(found))
	var marks []fence.Mark
	for i := range found {
		if t := &found[i].Ticket; local == nil || local[i] == nil {
			if batch.Ops[i] = get(t, s.near != nil && s.near.Wanted(t.hash)); batch.Ops[i].Track {
				if marks == nil {
					marks = make([]fence.Mark, len(found))
				}
				marks[i] = s.backend.pool.Versions.Mark(t.names) // before the read; see fence.Versions
			}
		}
	}
	if err := s.exchange(ctx, found, batch); err != nil {
		return err
	}
	for i := range batch.Ops {
		if op := &batch.Ops[i]; op.Err != nil {
			s.serveDuringOutage(keys[i], &found[i], op)
		} else if op.Track {
			s.keepCopy(keys[i], &found[i], op, marks[i])
		}
	}
	batch.Free()
	return nil
}

// Follow reads the entries from Redis, and asks for a push at their next change.
func (s *Store[K, V]) Follow(ctx context.Context, found []executor.Found[V, Ticket]) error {
	batch := &conn.Batch{Ops: make([]conn.Op, len(found))}
	for i := range found {
		batch.Ops[i] = get(&found[i].Ticket, true)
	}
	return s.exchange(ctx, found, batch)
}

// Watch calls changed for each push about one of the entries.
func (s *Store[K, V]) Watch(ids []string, changed func(id string)) (stop func()) {
	return s.backend.pool.Watchers.Watch(ids, changed)
}

func get(t *Ticket, track bool) conn.Op {
	return conn.Op{Command: conn.Get, Keys: t.names, Shard: t.shard, Track: track}
}

// exchange sends each entry's op, if it has one, and classifies the replies. An
// entry that a failed invalidation covers is not asked for, since Redis may have its old value.
func (s *Store[K, V]) exchange(ctx context.Context, found []executor.Found[V, Ticket], batch *conn.Batch) error {
	b, ops := s.backend, batch.Ops
	b.fleet.join()
	if b.Pending() > 0 && b.group.Context().Err() == nil {
		for i := range ops {
			t := &found[i].Ticket
			if floor, covered := b.backlog.covers(t.names); covered && ops[i].Command != nil {
				ops[i].Err, t.floor = errPending, t.floor.Max(floor)
			}
		}
	}
	if err := b.pool.Do(ctx, batch.Unsent()); err != nil {
		return err
	}
	for i := range ops {
		if ops[i].Command != nil {
			s.classify(&found[i], &ops[i])
		}
	}
	return nil
}
