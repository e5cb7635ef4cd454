package adapter

import (
	"errors"
	"log/slog"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/payload"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// classify turns the reply to a read or an observe into the item's sighting,
// and reports whether there was a reply.
func (s *Store[K, V]) classify(it *model.Item[K, V], op *conn.Op) bool {
	if op.Err != nil {
		s.unavailable(it, op)
		return false
	}
	seen := &it.Seen
	*seen = model.Sighting{AsOf: op.Stamp.Sent, View: op.Stamp.View, Lagging: s.cfg.SourceLag > 0}
	seen.Status, seen.Detail = s.judge(it, op)
	return true
}

func (s *Store[K, V]) judge(it *model.Item[K, V], op *conn.Op) (model.Status, model.Detail) {
	seen, entry := &it.Seen, &it.Seen.Entry
	raw, found := op.Text(0)
	if !found {
		return model.Miss, model.Absent
	}
	if err := entry.Parse(raw); err != nil {
		return s.unreadable(it, err)
	}
	seen.Floor = entry.Floor(op.Now)
	// The observe script returns only entries of the current generations.
	if op.Command == conn.Get && !current(entry.Generation, op) {
		*entry = envelope.Envelope{}
		return model.Miss, model.Invalidated
	}

	seen.Expires = op.Local(entry.Hard)
	seen.Lagging = seen.Lagging && op.Now < entry.Since+s.cfg.SourceLag.Milliseconds()
	if entry.Leased > op.Now {
		seen.LeaseEnds = op.Local(entry.Leased + 2) // past the rounding, so that a waiter wakes after it
	}
	status, detail := model.StateOf(entry, op.Now)
	if status == model.Hit {
		if unusable := s.open(it); unusable != model.NoDetail {
			return model.Miss, unusable
		}
	}
	return status, detail
}

// current reports whether an entry's generation field is that of the generation keys read with it.
func current(generation string, op *conn.Op) bool {
	for i := 1; i < len(op.Reply); i++ {
		stored, _ := op.Text(i)
		rest, ok := envelope.Covers(stored, op.Stamp.Primary, generation)
		if !ok {
			return false
		}
		generation = rest
	}
	return generation == ""
}

// open decodes the entry's value, or says why it cannot.
func (s *Store[K, V]) open(it *model.Item[K, V]) model.Detail {
	data, err := s.format.Find(it.Seen.Entry.Body)
	if s.adopter != nil && err == nil && worthAdopting(data, it.Seen.Entry.Body) {
		it.Result.Value = s.adopter.Adopt(data)
	} else if err == nil {
		it.Result.Value, err = s.decode(data)
	}
	switch {
	case err == nil:
		return model.NoDetail
	case errors.Is(err, payload.ErrOtherShape):
		return model.OtherShape
	}
	// A reload looks twice: the second time with its attempt's lease.
	if it.Attempt == "" || it.Seen.Entry.Owner != it.Attempt {
		s.stats.Undecodable.Add(1)
		s.stats.Warn("fencecache: a payload cannot be decoded and will be reloaded", it.Names[0], telemetry.ErrorType(err))
	}
	return model.Undecodable
}

// adopter is a codec whose values can be the reply's own memory.
type adopter[V any] interface{ Adopt(data []byte) V }

// worthAdopting reports whether data is nearly all of the reply that it would keep alive.
func worthAdopting(data []byte, body string) bool {
	const least = 2 << 10
	return len(data) >= least && len(data) >= len(body)-len(body)/16
}

func (s *Store[K, V]) unreadable(it *model.Item[K, V], err error) (model.Status, model.Detail) {
	switch {
	case errors.Is(err, envelope.ErrNewerSchema):
		return model.IncompatibleSchema, model.Quarantine
	case s.cfg.ReloadBroken:
		s.stats.Warn("fencecache: an envelope is broken and will be reloaded", it.Names[0])
		return model.Miss, model.Undecodable
	}
	it.Seen.Err = &SchemaError{RedisKey: it.Names[0]}
	return model.IncompatibleSchema, model.FailFast
}

func (s *Store[K, V]) unavailable(it *model.Item[K, V], op *conn.Op) {
	s.Bypass(it)
	it.Seen.Err, it.Seen.Uncertain = op.Err, op.Uncertain
	switch {
	case errors.Is(op.Err, errPending):
	case conn.Refused(op.Err) && s.backend.pool.Up(it.Shard):
		it.Seen.Refused = true
		s.stats.Warn("fencecache: Redis refused a lookup; the key goes to the source", it.Names[0], slog.Any("error", op.Err))
	default:
		s.serveDuringOutage(it)
	}
}
