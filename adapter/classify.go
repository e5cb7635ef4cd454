package adapter

import (
	"errors"
	"log/slog"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/payload"
	"github.com/fencecache/fencecache/internal/lib/script"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// classify replaces f with what the reply to a read or a claim shows.
func (s *Store[K, V]) classify(f *executor.Found[V, Ticket], op *conn.Op) {
	if op.Err != nil {
		floor := f.Ticket.floor // which a load without Redis still heeds
		s.reset(f)
		if f.Err, f.Ticket.floor = op.Err, floor; s.refused(op) {
			s.log.Entry("fencecache: Redis refused a lookup; the key goes to the source", f.ID, slog.Any("error", op.Err))
		}
		return
	}
	s.reset(f)
	f.Tier, f.Ticket.asOf, f.Ticket.view = executor.TierRedis, op.Stamp.Sent, op.Stamp.View
	f.State, f.Ticket.detail = s.judge(f, op)
}

// reset forgets what was found, but not where.
func (s *Store[K, V]) reset(f *executor.Found[V, Ticket]) {
	*f = executor.Found[V, Ticket]{ID: f.ID, Ticket: Ticket{address: f.Ticket.address, lagging: s.cfg.SourceLag > 0}}
}

// refused reports whether a server that is in service turned the op down.
func (s *Store[K, V]) refused(op *conn.Op) bool {
	return conn.Refused(op.Err) && s.backend.pool.Up(op.Shard)
}

func (s *Store[K, V]) judge(f *executor.Found[V, Ticket], op *conn.Op) (executor.State, Detail) {
	t, entry := &f.Ticket, &envelope.Envelope{}
	raw, stored := op.Text(0)
	if !stored {
		return executor.Missing, Absent
	}
	switch err := entry.Parse(raw); {
	case err == nil:
	case errors.Is(err, envelope.ErrNewerSchema):
		return executor.Unavailable, Quarantine
	case s.cfg.ReloadBrokenEntries:
		s.log.Entry("fencecache: an envelope is broken and will be reloaded", f.ID)
		return executor.Missing, Undecodable
	default:
		f.Err = &SchemaError{RedisKey: f.ID}
		return executor.Broken, FailFast
	}
	t.floor = entry.Floor(op.Now)
	// A claim returns only an entry whose generations stand. A read returns whatever is there.
	if n := len(t.names) - 1; op.Command == conn.Get && (entry.Generations() != n || script.CurrentGenerations(entry, op) != n) {
		return executor.Missing, Invalidated
	}
	t.raw, t.token, f.Version, f.Lease = raw, entry.Token, entry.Token, leaseOf(entry, op)
	t.lagging = t.lagging && op.Now < entry.Since+s.cfg.SourceLag.Milliseconds()

	switch entry.State(op.Now) {
	case envelope.Unfilled:
		return executor.Missing, Absent
	case envelope.Expired:
		return executor.Missing, Expired
	case envelope.NotToCache:
		f.Lease = executor.Lease{State: executor.LeaseWaived}
		return executor.Missing, Uncacheable
	case envelope.NotFound:
		return executor.NotFound, noDetail
	case envelope.Stale:
		f.Expires = op.Local(entry.Hard).Std()
		return s.open(f, entry.Body, executor.Stale, Stale)
	default:
		return s.open(f, entry.Body, executor.Fresh, Fresh)
	}
}

func leaseOf(entry *envelope.Envelope, op *conn.Op) executor.Lease {
	if entry.Leased <= op.Now {
		return executor.Lease{}
	}
	lease := executor.Lease{State: executor.LeaseTheirs, Holder: entry.Owner}
	lease.Paused, lease.Watched = entry.Owner == script.PauseOwner, op.Track && op.Stamp.Fence != nil
	if op.Command != conn.Get && entry.Owner == script.Holder(op) {
		lease.State = executor.LeaseOurs
	}
	lease.Ends = op.Local(entry.Leased + 2).Std() // past the rounding, so that a waiter wakes after it
	return lease
}

// open decodes the entry's value and returns its arguments, or else says why the entry is a miss.
func (s *Store[K, V]) open(f *executor.Found[V, Ticket], body string, state executor.State, detail Detail) (executor.State, Detail) {
	value, err := s.unpack(body)
	switch {
	case err == nil:
		f.Value = value
		return state, detail
	case errors.Is(err, payload.ErrOtherShape):
		return executor.Missing, OtherShape
	case f.Lease.State != executor.LeaseOurs: // or else the lookup before this claim has reported it
		s.cfg.Counters.Undecodable.Add(1)
		s.log.Entry("fencecache: a payload cannot be decoded and will be reloaded", f.ID, slog.String("error_type", telemetry.ErrorType(err)))
	}
	return executor.Missing, Undecodable
}
