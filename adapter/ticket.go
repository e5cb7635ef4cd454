package adapter

import (
	"encoding/binary"
	"fmt"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/keytext"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// Ticket is where an entry lives and what one lookup saw there. A fill is
// checked against it, and any invalidation of the entry voids it.
type Ticket struct {
	*address

	// asOf is a time before the result was read: when the lookup was sent, or when the load began.
	asOf    mono.Time
	loading bool
	// lagging is whether a load that starts now may miss an invalidated write.
	lagging bool
	detail  Detail
	// replaced is whether a fill has replaced the entry, and so ended its lease.
	replaced bool
	// floor is the revision below which a fill is refused, and loaded that of the fill.
	floor, loaded envelope.Revision
	// raw is the entry's text, and token its start. Both are empty if no fill can be recorded against it.
	raw, token string
	view       *conn.View
	// failure is why the codec or Redis did not store the fill.
	failure error
}

type address struct {
	// names are the entry's Redis key, then the keys of its generations.
	names []string
	room  [2]string // for the names of an untagged entry
	shard keys.Shard
	hash  uint64 // more bits of the entry's digest
	// start is no earlier than the caller's read began.
	start mono.Time
}

// entry is parsed anew, which is cheaper than copying it with every ticket.
func (t *Ticket) entry() (entry envelope.Envelope) {
	_ = entry.Parse(t.raw) // it is valid or empty
	return entry
}

// Floor is the revision below which a fill is refused, if there is one.
func (t *Ticket) Floor() (revision int64, ok bool) { return t.floor.N, t.floor.Set }

// Lagging reports whether the load may be within SourceLag of an invalidation.
func (t *Ticket) Lagging() bool { return t.lagging }

// Locate finds a key's place in Redis, and fails with [ErrInvalidKey] if it has none.
func (s *Store[K, V]) Locate(key K) (f executor.Found[V, Ticket], err error) {
	buffer := keytext.Buffers.Get().(*[]byte)
	defer keytext.Buffers.Put(buffer)
	text, err := s.keyText((*buffer)[:0], key)
	if err != nil {
		return f, err
	}
	*buffer = text
	digest := s.region.Digest(text)
	t := &address{shard: digest.Shard(), hash: binary.LittleEndian.Uint64(digest[8:]), start: mono.Now()}
	f.ID, f.Ticket.address, f.Ticket.lagging = s.region.Entry(digest), t, s.cfg.SourceLag > 0
	t.names = append(t.room[:0], f.ID, s.generations[t.shard])
	if s.cfg.Tags != nil {
		if t.names, err = s.backend.spaces[0].AppendTags(t.names, t.shard, s.cfg.Tags(key)); err != nil {
			return f, fmt.Errorf("%w: %w", ErrInvalidKey, err)
		}
	}
	return f, nil
}

func (s *Store[K, V]) keyText(dst []byte, key K) ([]byte, error) {
	text, err := s.appendText(dst, key)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidKey, err)
	}
	return text, checkText(len(text))
}

// Begin notes that the ticket's load begins now.
func (s *Store[K, V]) Begin(t Ticket) Ticket {
	t.asOf, t.loading = mono.Now(), true
	return t
}

// MayShare reports whether a caller may have a result. Plain single-flight would break the promise:
//
//  1. Reader A: starts a load, and reads the old value.
//  2. Writer: commits and invalidates.
//  3. Reader B: starts, joins A's load, and gets the old value.
//
// So B must have started before the load, or have seen for itself that the load's
// entry still stands. Nor may B know of a floor or a lag that the load did not heed.
func (s *Store[K, V]) MayShare(result, caller Ticket) bool {
	if result.loading && (caller.lagging && !result.lagging || result.loaded.Below(caller.floor)) {
		return false
	}
	sameEntry := result.token != "" && result.token == caller.token && result.lagging == caller.lagging
	return caller.start < result.asOf || sameEntry
}

// MayServeStale reports whether a stale value is not below a floor that was seen later.
func (s *Store[K, V]) MayServeStale(stale, later Ticket) bool {
	return !stale.entry().Revision.Below(later.floor)
}
