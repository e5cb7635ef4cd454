package inspect

import (
	"context"
	"errors"
	"fmt"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/script"
)

// State is what a pod would make of an entry.
type State string

// The states.
const (
	Fresh       State = "fresh"
	Stale       State = "stale"
	NotFound    State = "not_found"
	Absent      State = "absent"
	Loading     State = "loading"
	Invalidated State = "invalidated"
	Expired     State = "expired"
	Uncacheable State = "uncacheable"
	NewerSchema State = "newer_schema"
	Broken      State = "broken"
)

// Entry describes one key. Times are milliseconds from now on the server's clock, negative if past.
type Entry struct {
	State State `json:"state"`
	// Reason says the state in words.
	Reason string `json:"reason"`
	// Tags is how many tags the entry has. Unless TagsChecked, one of them may have been invalidated.
	Tags        int  `json:"tags"`
	TagsChecked bool `json:"tags_checked"`

	FreshFor  *int64 `json:"fresh_for_ms,omitempty"`
	ExpiresIn *int64 `json:"expires_in_ms,omitempty"`
	Revision  *int64 `json:"revision,omitempty"`
	Floor     *Floor `json:"floor,omitempty"`
	Lease     *Lease `json:"lease,omitempty"`

	Bytes    int     `json:"bytes"`
	RedisKey string  `json:"redis_key"`
	Node     string  `json:"node"`
	Slot     *uint16 `json:"slot,omitempty"`

	body string
}

// Floor is the revision below which a fill is refused.
type Floor struct {
	Revision int64 `json:"revision"`
	EndsIn   int64 `json:"ends_in_ms"`
}

// Lease is a pod's claim to load the key.
type Lease struct {
	Owner  string `json:"owner"`
	EndsIn int64  `json:"ends_in_ms"`
}

// The order of an entry's generations.
const (
	ofRegion = iota
	ofAllTags
	ofFirstTag
)

// Entry reads a key under the session's own identity. Its tags are checked only if all are given.
func (s *Session) Entry(ctx context.Context, regionName, key string, tags []string) (*Entry, error) {
	space := s.Spaces[0]
	region := space.Region(regionName)
	digest := region.Digest([]byte(key))
	shard := digest.Shard()
	names, err := space.AppendTags([]string{region.Entry(digest), region.Generation(shard)}, shard, tags)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", fencecache.ErrInvalidKey, err)
	}
	if len(tags) == 0 {
		names = append(names, space.AllTags(shard))
	}
	op := &conn.Op{Command: conn.Get, Keys: names, Shard: shard}
	if err := s.Do(ctx, op); err != nil {
		return nil, err
	}
	e := &Entry{RedisKey: names[0], Node: s.Pool.Addr(shard), TagsChecked: true}
	if s.Pool.Topology() == conn.Cluster {
		e.Slot = new(keys.Slot(shard))
	}
	e.State, e.Reason = e.read(op)
	return e, nil
}

func (e *Entry) read(op *conn.Op) (State, string) {
	raw, found := op.Text(0)
	if !found {
		return Absent, "nothing is stored; the next read loads it"
	}
	e.Bytes = len(raw)
	var stored envelope.Envelope
	if err := stored.Parse(raw); errors.Is(err, envelope.ErrNewerSchema) {
		return NewerSchema, "a newer version of fencecache wrote it; pods of this version load around it"
	} else if err != nil {
		return Broken, "it is not a valid envelope, and reads of it fail; invalidate it"
	}
	e.describe(&stored, op.Now)
	if reason := e.checkGenerations(&stored, op); reason != "" {
		e.Lease = nil // an invalidation voids it
		return Invalidated, reason
	}
	switch state := stored.State(op.Now); {
	case state == envelope.NotFound:
		return NotFound, "the source had no such thing; reads get ErrNotFound"
	case state == envelope.Fresh:
		return Fresh, "reads get the stored value"
	case state == envelope.Stale:
		return Stale, "past its soft TTL; one read refreshes it while the others get it"
	case e.Lease != nil:
		return Loading, "a pod holds the lease and is calling the source"
	case state == envelope.Expired:
		return Expired, "past its hard TTL; the next read loads it"
	case state == envelope.NotToCache:
		return Uncacheable, "its last load called DontCache, gave a value that cannot be stored, or was a refresh that failed permanently"
	}
	return Absent, "a read missed, and its load has not been stored"
}

func (e *Entry) describe(stored *envelope.Envelope, now envelope.Millis) {
	if stored.Kind == envelope.Value {
		e.body, e.FreshFor = stored.Body, new(stored.Soft-now)
		if stored.Revision.Set {
			e.Revision = &stored.Revision.N
		}
	} else if floor := stored.Floor(now); floor.Set {
		e.Floor = &Floor{floor.N, stored.FloorEnd() - now}
	}
	if stored.Kind != envelope.Placeholder {
		e.ExpiresIn = new(stored.Hard - now)
	}
	if stored.Leased > now {
		e.Lease = &Lease{stored.Owner, stored.Leased - now}
	}
}

// checkGenerations says why the entry is void, if that can be told.
func (e *Entry) checkGenerations(stored *envelope.Envelope, op *conn.Op) (reason string) {
	if stored.Generation == "-" {
		return "the key was invalidated, and only its revision floor is left"
	}
	current := script.CurrentGenerations(stored, op)
	if current == ofRegion {
		return "its region was invalidated, or Redis failed over or evicted the generation"
	}
	if e.Tags = max(stored.Generations()-ofFirstTag, 0); current == stored.Generations() && e.Tags == 0 {
		return ""
	}
	if current == ofAllTags {
		return "all tags were invalidated, or Redis evicted their generation"
	}
	if e.TagsChecked = len(op.Keys)-1 == stored.Generations(); e.TagsChecked && current < stored.Generations() {
		return "one of its tags was invalidated, unless the given tags are not its own"
	}
	return ""
}
