package adapter

import (
	"context"
	"errors"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/near"
)

// Local answers from a local copy whose fence stands, without allocating. The
// value is nil if there is none. It is read-only: a caller gets a [Store.Clone] of it.
func (s *Store[K, V]) Local(key K) (*V, executor.Outcome) {
	if s.near != nil {
		if c := s.near.Hit(key); c != nil {
			return &c.Value, executor.Outcome(c.Outcome)
		}
	}
	return nil, executor.OutcomeFailed
}

// lookupLocal answers what it can from copies, and returns those by index, or nil for
// none. A copy whose fence has lapsed costs one small request, which renews them all.
func (s *Store[K, V]) lookupLocal(ctx context.Context, keys []K, found []executor.Found[V, Ticket]) (copies []*near.Copy[V], err error) {
	if s.near == nil {
		return nil, nil
	}
	start := mono.Now()
	var renewals []*conn.Op
	renewing := map[*fence.Fence]bool{}
	for i, key := range keys {
		c := s.near.Get(key)
		if c == nil || !c.Intact(start) {
			continue
		}
		if start >= c.Fence.Deadline() {
			s.cfg.Counters.FenceLapses.Add(1)
			if c.Fence.Renewable() && !renewing[c.Fence] {
				renewing[c.Fence] = true
				renewals = append(renewals, &conn.Op{Command: conn.Confirm, Shard: found[i].Ticket.shard, Track: true})
			}
		}
		if copies == nil {
			copies = make([]*near.Copy[V], len(keys))
		}
		copies[i] = c
	}
	if err := s.backend.pool.Do(ctx, renewals); err != nil {
		return nil, err
	}
	for i, c := range copies {
		if c != nil && c.Serves(start) {
			s.useCopy(&found[i], c)
		} else {
			copies[i] = nil
		}
	}
	return copies, nil
}

func (s *Store[K, V]) useCopy(f *executor.Found[V, Ticket], c *near.Copy[V]) {
	s.reset(f)
	outcome := executor.Outcome(c.Outcome)
	if f.Tier, f.State = executor.TierLocal, executor.NotFound; outcome == executor.OutcomeNegativeHit {
		return
	}
	if f.State, f.Value = executor.Fresh, s.Clone(c.Value); outcome != executor.OutcomeHit {
		f.State, f.Expires = executor.Stale, c.Expires.Std()
		f.Lease = executor.Lease{State: executor.LeaseTheirs, Paused: outcome == executor.OutcomeStaleFallback}
	}
}

// keepCopy remembers what a tracked read found. A stale value is kept only
// while it is leased, since otherwise the next reader should refresh it.
func (s *Store[K, V]) keepCopy(key K, f *executor.Found[V, Ticket], op *conn.Op, mark fence.Mark) {
	entry := f.Ticket.entry()
	until, outcome := entry.Soft, executor.OutcomeHit
	switch {
	case f.State == executor.NotFound:
		until, outcome = entry.Hard, executor.OutcomeNegativeHit
	case f.State == executor.Stale && f.Lease.State == executor.LeaseTheirs:
		until, outcome = entry.Leased, f.Lease.StaleOutcome()
	case f.State != executor.Fresh:
		return
	}
	c := &near.Copy[V]{Fence: op.Stamp.Fence, Mark: mark, Outcome: uint8(outcome), Until: op.Local(min(until, entry.Hard)), Expires: op.Local(entry.Hard)}
	if c.Fence == nil {
		c.Fence = fence.Fixed(min(op.Stamp.Sent, op.Stamp.Confirmed))
	}
	if s.adopter != nil {
		c.Value = s.Detach(f.Value) // an adopted value keeps its whole reply alive, which the near cache would not weigh
	} else if f.State != executor.NotFound {
		c.Value = s.Clone(f.Value)
	}
	s.near.Put(s.DetachKey(key), c)
}

// serveDuringOutage answers a failed read from a copy that Redis cannot confirm, in a region that asked for that.
func (s *Store[K, V]) serveDuringOutage(key K, f *executor.Found[V, Ticket], op *conn.Op) {
	if op.Err == nil || s.cfg.ServeDuringOutage == 0 || errors.Is(op.Err, errPending) || s.refused(op) {
		return
	}
	if c := s.near.Get(key); c != nil && mono.Now() < min(c.Expires, c.Fence.Deadline().Add(s.cfg.ServeDuringOutage)) && c.Mark.Holds() {
		s.useCopy(f, c)
		if f.Unconfirmed, f.Lease, f.Ticket.detail = true, (executor.Lease{}), Outage; f.State == executor.Stale {
			f.State = executor.Fresh
		}
	}
}
