package fence

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

// stripes trades memory, 4 bytes each, against copies that an unrelated change voids.
const stripes = 1 << 16

// Versions counts the changes of Redis keys that this process has heard of.
// Keys share counters, so a change may void an unrelated copy, but is never
// missed. Each kind of key has its own table, or the steady changes of entries
// would void whole shards.
//
// Counters close a race that deleting copies would leave open:
//
//  1. Reader: notes the counters, sends MGET, and gets the reply.
//  2. Connection: a push arrives. There is no copy to delete yet.
//  3. Reader: stores the copy, which is void because a counter has moved.
type Versions struct {
	seed     maphash.Seed
	counters [keys.Kinds][stripes]atomic.Uint32
}

// NewVersions returns counters at zero.
func NewVersions() *Versions { return &Versions{seed: maphash.MakeSeed()} }

func (v *Versions) counter(key string) *atomic.Uint32 {
	return &v.counters[keys.KindOf(key)][maphash.String(v.seed, key)%stripes]
}

// Bump voids every Mark that names the key.
func (v *Versions) Bump(key string) { v.counter(key).Add(1) }

// Mark is the state of an entry's counters before it was read.
type Mark struct {
	entry, generation *atomic.Uint32
	tags              []*atomic.Uint32
	sum               uint32 // counters only rise, so one sum shows any change
}

// Mark notes the counters of an entry's keys: its own, then its generations.
func (v *Versions) Mark(names []string) Mark {
	m := Mark{entry: v.counter(names[0]), generation: v.counter(names[1])}
	for _, name := range names[2:] {
		m.tags = append(m.tags, v.counter(name))
	}
	m.sum = m.current()
	return m
}

func (m *Mark) current() uint32 {
	sum := m.entry.Load() + m.generation.Load()
	for _, tag := range m.tags {
		sum += tag.Load()
	}
	return sum
}

// Holds reports whether none of the keys has changed.
func (m *Mark) Holds() bool { return m.current() == m.sum }

// Bytes is the heap that the mark refers to.
func (m *Mark) Bytes() int { return cap(m.tags) * 8 }
