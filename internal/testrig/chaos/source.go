package chaos

import (
	"sync/atomic"
	"time"
)

const (
	// Every absentEvery-th version of a current key is a deletion.
	absentEvery = 7
	replicaLag  = 40 * time.Millisecond
)

// row is one key of the source. Its value is its version.
type row struct {
	head atomic.Int64
	// promised is the newest version whose invalidation has returned nil.
	promised atomic.Int64
	// floor is the newest floor: the era in which its call began, and its version.
	floor   atomic.Int64
	history [maxVersions]change
}

// change is one commit and the invalidation that followed it.
type change struct {
	committed, returned atomic.Int64
	// promise is the invalidation's place among those that returned nil, or 0.
	promise atomic.Int64
}

func lagging(key int) bool { return key >= currentKeys }

func absent(key int, version int64) bool { return !lagging(key) && version%absentEvery == 0 }

// commit writes the key's next version.
func (m *sharedMemory) commit(key int) int64 {
	r := &m.rows[key]
	version := r.head.Add(1)
	if version >= maxVersions {
		panic("the run is too long for the history: split it into several")
	}
	r.history[version].committed.Store(int64(now()))
	return version
}

// load is the version that a loader sees.
func (m *sharedMemory) load(key int) int64 {
	r := &m.rows[key]
	version := r.head.Load()
	if !lagging(key) {
		return version
	}
	for replayed := int64(now() - replicaLag); version > 0; version-- {
		if at := r.history[version].committed.Load(); at != 0 && at <= replayed {
			break
		}
	}
	return version
}

// promise notes that a write's invalidation, begun in the given era, has returned nil.
func (m *sharedMemory) promise(w write, era int64) {
	returned, place := int64(now()), m.promises.Add(1)
	for i, key := range w.keys {
		r, version := &m.rows[key], w.versions[i]
		r.history[version].returned.Store(returned)
		r.history[version].promise.Store(place)
		raise(&r.promised, version)
		if w.how.setsFloor() {
			raise(&r.floor, era*maxVersions+version)
		}
	}
	m.lastPromised.Store(int64(w.keys[0]))
}
