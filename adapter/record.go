package adapter

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"time"
	"unsafe"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/payload"
	"github.com/fencecache/fencecache/internal/lib/script"
)

const (
	// An absence has no revision, so under a floor it may be a lagging replica's, and is kept only this long.
	absenceUnderFloor = time.Second
	// After a result that is not to be cached, pods load without a lease for
	// this long; otherwise they would take turns for nothing.
	uncacheableFor = 10 * time.Second
	// After a refresh has failed, every pod serves the stale value for this long without
	// a new try. A longer pause spares a failing source, and notices its recovery later.
	refreshPause = 2 * time.Second
	// headBytes is room for an envelope's head but for its generations, so that its buffer need not grow.
	headBytes = 80
)

// Record stores each fill whose entry and generations are still those of its ticket.
func (s *Store[K, V]) Record(fills []executor.Fill[V, Ticket]) []executor.Recorded[V, Ticket] {
	recorded, batch := make([]executor.Recorded[V, Ticket], len(fills)), conn.NewBatch(len(fills))
	defer batch.Free()
	for i := range fills {
		batch.Ops[i] = s.prepare(&fills[i], &recorded[i])
	}
	s.backend.pool.Run(batch.Unsent()...)
	for i := range recorded {
		r := &recorded[i]
		if fills[i].Failed {
			continue
		}
		if batch.Ops[i].Command != nil {
			s.conclude(r, &batch.Ops[i])
		}
		if r.Outcome == executor.FillBelowFloor {
			r.Err = &BelowFloorError{Revision: r.Ticket.loaded.N, Floor: r.Ticket.floor.N}
			r.Ticket.loaded = envelope.Revision{} // callers share the error, not the value
		}
		s.cfg.Counters.Fills[r.Outcome].Add(1)
	}
	return recorded
}

// prepare builds a fill's op, which has no command if the outcome is known without Redis.
func (s *Store[K, V]) prepare(fill *executor.Fill[V, Ticket], r *executor.Recorded[V, Ticket]) (op conn.Op) {
	r.Ticket, r.Value = fill.Ticket, fill.Value
	t := &r.Ticket
	if fill.Failed {
		return script.Release(t.names[0], t.shard, t.token, t.entry().Owner, refreshPause)
	}
	var data []byte
	if !fill.Absent {
		if t.loaded, r.Err = s.revision(fill.Value); r.Err != nil { // with no revision, no floor can be checked
			r.Outcome = executor.FillUnencodable
			return op
		}
		if data, r.Outcome, t.failure = s.pack(t.names[0], fill.Value); t.failure == nil {
			// A clone lacks what the codec does not store, so that a miss equals the hits that follow.
			if r.Value, t.failure = guarded(s.cfg.Codec.Clone, fill.Value); t.failure != nil {
				r.Value, r.Outcome = fill.Value, executor.FillUnencodable
			}
		} else if builtIn, ok := s.cfg.Codec.(interface{ Omit(V) V }); ok {
			r.Value = copied(builtIn.Omit, fill.Value)
		}
	}
	switch {
	case t.loaded.Below(t.floor):
		r.Outcome = executor.FillBelowFloor
	case t.detail == Quarantine && t.failure == nil:
		r.Outcome = executor.FillNewerSchema
	case t.token == "" && t.failure == nil:
		r.Outcome = executor.FillNotApplied
	case t.token != "":
		if fill.Declined && t.failure == nil {
			r.Outcome = executor.FillDeclined
		}
		// With nothing to store, the script still checks the revision against a floor that has risen since.
		if sealed, expiry := s.seal(fill, r, data); sealed != "" || t.loaded.Set {
			return script.Record(t.names, t.shard, t.token, t.loaded, sealed, expiry)
		}
	}
	return op
}

// seal builds the envelope that replaces the ticket's, and says when its key expires.
// It returns "" if the ticket's should stay.
func (s *Store[K, V]) seal(fill *executor.Fill[V, Ticket], r *executor.Recorded[V, Ticket], data []byte) (string, envelope.Millis) {
	t, old := &r.Ticket, r.Ticket.entry()
	now := t.view.Earliest(mono.Now())
	e := envelope.Envelope{Kind: envelope.Value, Generation: old.Generation, Revision: t.loaded}
	soft, hard := s.ttls(cmp.Or(fill.TTL, s.cfg.SoftTTL), cmp.Or(fill.TTL, s.cfg.HardTTL))
	switch {
	case r.Outcome != executor.FillNone:
		if t.detail == Uncacheable || t.detail == OtherShape {
			return "", 0
		}
		e.Kind, soft, hard = envelope.Uncacheable, 0, min(uncacheableFor, s.cfg.SoftTTL)
	case fill.Absent:
		if _, hard = s.ttls(0, cmp.Or(fill.TTL, s.cfg.NegativeTTL)); t.floor.Set {
			hard = min(hard, absenceUnderFloor)
		}
		e.Kind, soft = envelope.Absence, hard
	}
	e.Soft, e.Hard = now+soft.Milliseconds(), now+max(hard.Milliseconds(), 1)

	if e.Kind != envelope.Value || !e.Revision.Set {
		e.Revision = t.floor
	}
	if e.Kind != envelope.Value && t.floor.Set {
		e.Keep = old.FloorEnd()
	} else if old.Keep > e.Hard {
		e.Keep = old.Keep
	}
	if t.lagging {
		// The key outlives the fill, to tell the next load that the window has passed.
		end := old.Since + s.cfg.SourceLag.Milliseconds()
		e.Since, e.Keep = old.Since, max(e.Keep, end+hard.Milliseconds())
		e.Soft, e.Hard = min(e.Soft, end), min(e.Hard, end)
	}
	// Another shape's fresh value stays beside this one, and gains no time by it.
	var others string
	if t.detail == OtherShape && e.Kind == envelope.Value && old.Soft > now && old.Revision == e.Revision {
		others = payload.Kept(old.Body)
		e.Soft, e.Hard = min(e.Soft, old.Soft), min(e.Hard, old.Hard)
	}

	sealed := e.AppendHead(make([]byte, 0, headBytes+len(e.Generation)+len(others)+len(data)))
	if e.Kind == envelope.Value {
		sealed = s.format.Append(append(sealed, others...), data)
	}
	return unsafe.String(unsafe.SliceData(sealed), len(sealed)), max(e.Hard, e.Keep)
}

// ttls shortens two TTLs by the same random share, so that entries which were filled together do not end together.
func (s *Store[K, V]) ttls(soft, hard time.Duration) (time.Duration, time.Duration) {
	share := s.cfg.Jitter * rand.Float64()
	return soft - time.Duration(share*float64(soft)), hard - time.Duration(share*float64(hard))
}

var recordOutcomes = [...]FillOutcome{
	script.Stored:      executor.FillStored,
	script.Invalidated: executor.FillInvalidated,
	script.Superseded:  executor.FillSuperseded,
	script.BelowFloor:  executor.FillBelowFloor,
	script.NewerSchema: executor.FillNewerSchema,
}

func (s *Store[K, V]) conclude(r *executor.Recorded[V, Ticket], op *conn.Op) {
	outcome := executor.FillNotApplied
	if op.Err == nil {
		outcome = recordOutcomes[op.Number()]
	} else if r.Ticket.failure = op.Err; conn.Refused(op.Err) {
		s.log.Entry("fencecache: Redis refused a fill", r.Ticket.names[0], slog.Any("error", op.Err))
	}
	r.Ticket.replaced = outcome == executor.FillStored
	switch {
	case outcome == executor.FillBelowFloor:
		r.Outcome = outcome
	case r.Outcome != executor.FillNone: // the op only left a note that the key is not cached
	case op.Uncertain && !r.Ticket.replaced:
		r.Outcome = executor.FillIndeterminate
	default:
		r.Outcome = outcome
	}
}
