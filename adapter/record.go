package adapter

import (
	"log/slog"
	"math/rand/v2"
	"time"
	"unsafe"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/payload"
	"github.com/fencecache/fencecache/internal/lib/script"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

const (
	// An absence has no revision, so under a floor it may be a lagging replica's.
	absenceUnderFloor = time.Second
	// After a result that is not to be cached, pods load without a lease for
	// this long; otherwise they would take turns for nothing.
	uncacheableFor = 10 * time.Second

	headRoom = 80
)

// Record stores each item's fill if its observation still stands, and sets the fill's outcome.
func (s *Store[K, V]) Record(items []*model.Item[K, V]) {
	ops := model.Ops(items)
	sent := ops
	for i, it := range items {
		if !s.prepare(it, ops[i]) {
			*ops[i], sent = conn.Op{}, nil
		}
	}
	if sent == nil {
		for _, op := range ops {
			if op.Command != nil {
				sent = append(sent, op)
			}
		}
	}
	s.backend.pool.Run(sent...)
	for i, it := range items {
		if ops[i].Command != nil {
			s.conclude(it, ops[i])
		}
		s.stats.Fills[it.Fill.Outcome].Add(1)
	}
}

// prepare builds the item's op, or reports that its outcome needs none.
func (s *Store[K, V]) prepare(it *model.Item[K, V], op *conn.Op) bool {
	fill, seen := &it.Fill, &it.Seen
	var data []byte
	if !fill.Absent {
		data, fill.Revision, fill.Err = s.encode(it.Result.Value)
	}
	switch {
	case fill.Err != nil:
		fill.Outcome = model.FillUnencodable
		s.stats.Warn("fencecache: a loaded value cannot be encoded, and its read fails", it.Names[0], telemetry.ErrorType(fill.Err))
	case fill.Revision.Below(seen.Floor):
		fill.Outcome = model.FillBelowFloor
	case seen.Detail == model.Quarantine:
		fill.Outcome = model.FillNewerSchema
	case seen.Entry.Token == "":
		fill.Outcome = model.FillNotApplied
	case fill.Intent == model.OnlyIfAbsent && seen.Status != model.Miss:
		fill.Outcome = model.FillSuperseded
	}
	if fill.Outcome != model.FillNone {
		return false
	}

	if fill.Declined {
		fill.Outcome = model.FillDeclined
	} else if !s.format.Fits(data) {
		fill.Outcome = model.FillTooLarge
		s.warnTooLarge(it, data)
	}
	sealed, expiry := s.seal(it, data)
	if sealed == "" && !fill.Revision.Set {
		return false
	}
	*op = s.backend.cfg.Scripts.Record(it.Names, it.Shard, seen.Entry.Token, fill.Revision, sealed, expiry)
	return true
}

func (s *Store[K, V]) warnTooLarge(it *model.Item[K, V], data []byte) {
	s.stats.Warn("fencecache: a value is over MaxValueBytes and is not cached", it.Names[0],
		slog.Int("bytes", len(data)), slog.Int("limit", s.cfg.MaxValueBytes))
}

// seal builds the envelope that replaces the observed one, and says when its key expires.
// It returns "" if the observed one should stay.
func (s *Store[K, V]) seal(it *model.Item[K, V], data []byte) (string, envelope.Millis) {
	fill, seen, old := &it.Fill, &it.Seen, &it.Seen.Entry
	now := seen.View.Earliest(mono.Now())
	e := envelope.Envelope{Kind: envelope.Value, Generation: old.Generation, Revision: fill.Revision}
	soft, hard := s.ttls(fill.TTL)
	switch {
	case fill.Outcome != model.FillNone:
		if seen.Detail == model.Uncacheable || seen.Detail == model.OtherShape {
			return "", 0
		}
		e.Kind, soft, hard = envelope.Uncacheable, 0, min(uncacheableFor, s.cfg.SoftTTL)
	case fill.Absent:
		if fill.TTL == 0 {
			hard = s.jitter().shorten(s.cfg.NegativeTTL)
		}
		if seen.Floor.Set {
			hard = min(hard, absenceUnderFloor)
		}
		e.Kind, soft = envelope.Absence, hard
	}
	e.Soft, e.Hard = now+soft.Milliseconds(), now+max(hard.Milliseconds(), 1)

	if e.Kind != envelope.Value || !e.Revision.Set {
		e.Revision = seen.Floor
	}
	if e.Kind != envelope.Value && seen.Floor.Set {
		e.Keep = old.FloorEnd()
	} else if old.Keep > e.Hard {
		e.Keep = old.Keep
	}
	if seen.Lagging {
		// The key outlives the fill, to tell the next load that the window has passed.
		end := old.Since + s.cfg.SourceLag.Milliseconds()
		e.Since, e.Keep = old.Since, max(e.Keep, end+hard.Milliseconds())
		e.Soft, e.Hard = min(e.Soft, end), min(e.Hard, end)
	}
	// Another shape's fresh value stays beside this one, and gains no time by it.
	var others string
	if seen.Detail == model.OtherShape && e.Kind == envelope.Value && old.Soft > now && old.Revision == e.Revision {
		others = payload.Kept(old.Body)
		e.Soft, e.Hard = min(e.Soft, old.Soft), min(e.Hard, old.Hard)
	}

	sealed := e.AppendHead(make([]byte, 0, headRoom+len(e.Generation)+len(others)+len(data)))
	if e.Kind == envelope.Value {
		sealed = s.format.Append(append(sealed, others...), data)
	}
	return unsafe.String(unsafe.SliceData(sealed), len(sealed)), max(e.Hard, e.Keep)
}

// ttls are the soft and hard TTL of a value. One chosen by its loader is both.
func (s *Store[K, V]) ttls(chosen time.Duration) (soft, hard time.Duration) {
	j := s.jitter()
	if chosen > 0 {
		return j.shorten(chosen), j.shorten(chosen)
	}
	return j.shorten(s.cfg.SoftTTL), j.shorten(s.cfg.HardTTL)
}

// jitter is the share by which the TTLs of one fill are shortened.
type jitter float64

func (s *Store[K, V]) jitter() jitter { return jitter(s.cfg.Jitter * rand.Float64()) }

func (j jitter) shorten(ttl time.Duration) time.Duration {
	return ttl - time.Duration(float64(j)*float64(ttl))
}

var recordOutcomes = [...]model.FillOutcome{
	script.Stored:      model.FillStored,
	script.Invalidated: model.FillInvalidated,
	script.Superseded:  model.FillSuperseded,
	script.BelowFloor:  model.FillBelowFloor,
	script.NewerSchema: model.FillNewerSchema,
}

func (s *Store[K, V]) conclude(it *model.Item[K, V], op *conn.Op) {
	fill := &it.Fill
	outcome := model.FillNotApplied
	if op.Err == nil {
		outcome = recordOutcomes[op.Number()]
	} else if fill.Err = op.Err; conn.Refused(op.Err) {
		s.stats.Warn("fencecache: Redis refused a fill", it.Names[0], slog.Any("error", op.Err))
	}
	fill.Written = outcome == model.FillStored
	switch {
	case outcome == model.FillBelowFloor:
		fill.Outcome = outcome
	case fill.Outcome != model.FillNone:
	case op.Uncertain && !fill.Written:
		fill.Outcome = model.FillIndeterminate
	default:
		fill.Outcome = outcome
	}
}
