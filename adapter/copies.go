package adapter

import (
	"context"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/near"
)

// lookupLocal answers what it can from copies, and returns the other items. A
// copy whose fence has lapsed costs one small request, which renews them all.
func (s *Store[K, V]) lookupLocal(ctx context.Context, items []*model.Item[K, V]) ([]*model.Item[K, V], error) {
	start := mono.Now()
	var copies []*near.Copy[V]
	var renewals []*conn.Op
	var lapsed map[*fence.Fence]bool
	for i, it := range items {
		c := s.near.Peek(it.Key)
		if c == nil || !c.Intact(start) {
			continue
		}
		if start >= c.Fence.Deadline() {
			s.stats.FenceLapses.Add(1)
			if !c.Fence.Renewable() {
				continue
			}
			if !lapsed[c.Fence] {
				if lapsed == nil {
					lapsed = map[*fence.Fence]bool{}
				}
				lapsed[c.Fence] = true
				renewals = append(renewals, &conn.Op{Command: conn.Confirm, Shard: it.Shard, Track: true})
			}
		}
		if copies == nil {
			copies = make([]*near.Copy[V], len(items))
		}
		copies[i] = c
	}
	if copies == nil {
		return items, nil
	}
	if err := s.backend.pool.Do(ctx, renewals); err != nil {
		return nil, err
	}
	var rest []*model.Item[K, V]
	for i, it := range items {
		if c := copies[i]; c != nil && c.Serves(start) {
			s.useCopy(it, c, start)
		} else {
			rest = append(rest, it)
		}
	}
	return rest, nil
}

func (s *Store[K, V]) useCopy(it *model.Item[K, V], c *near.Copy[V], asOf mono.Time) {
	it.Seen = model.Sighting{Status: model.Hit, Detail: model.Fresh, Local: true, AsOf: asOf, Expires: c.Expires}
	if c.Outcome == model.OutcomeNegativeHit {
		it.Seen.Status, it.Seen.Detail = model.NegativeHit, model.NoDetail
		return
	}
	if c.Outcome == model.OutcomeRefreshDeferred {
		it.Seen.Detail, it.Seen.LeaseEnds = model.Stale, c.Until
	}
	it.Result.Value = s.Clone(c.Value)
}

// keepCopy remembers what a tracked read found. A stale value is kept only
// while somebody refreshes it, since otherwise the next reader should.
func (s *Store[K, V]) keepCopy(it *model.Item[K, V], op *conn.Op, mark fence.Mark) {
	seen := &it.Seen
	var outcome model.Outcome
	var until mono.Time
	switch {
	case seen.Status == model.NegativeHit:
		outcome, until = model.OutcomeNegativeHit, seen.Expires
	case seen.Detail == model.Fresh:
		outcome, until = model.OutcomeHit, op.Local(seen.Entry.Soft)
	case seen.Detail == model.Stale && seen.Leased():
		outcome, until = model.OutcomeRefreshDeferred, seen.LeaseEnds
	default:
		return
	}
	c := &near.Copy[V]{Fence: op.Stamp.Fence, Until: min(until, seen.Expires), Mark: mark, Outcome: outcome, Expires: seen.Expires}
	if c.Fence == nil {
		c.Fence = fence.Fixed(min(op.Stamp.Sent, op.Stamp.Confirmed))
	}
	if seen.Status == model.NegativeHit || s.cloneInto(&c.Value, it.Result.Value) == nil {
		s.near.Put(it.Key, c)
	}
}

func (s *Store[K, V]) cloneInto(dst *V, value V) (err error) {
	defer model.Catch(&err)
	if s.adopter == nil {
		*dst = s.Clone(value)
		return nil
	}
	// An adopted value keeps its whole reply alive, which the near cache would not weigh.
	data, err := s.cfg.Codec.Encode(value)
	if err == nil {
		*dst, err = s.cfg.Codec.Decode(data)
	}
	return err
}

// serveDuringOutage answers from a copy that Redis cannot confirm, in a region that asked for that.
func (s *Store[K, V]) serveDuringOutage(it *model.Item[K, V]) {
	if s.cfg.ServeDuringOutage == 0 {
		return
	}
	c, now := s.near.Peek(it.Key), mono.Now()
	if c == nil || now >= min(c.Expires, c.Fence.Deadline().Add(s.cfg.ServeDuringOutage)) || !c.Mark.Holds() {
		return
	}
	s.useCopy(it, c, now)
	it.Seen.Detail, it.Seen.LeaseEnds = model.Outage, 0
}
