package adapter

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/envelope"
)

// How often failed invalidations are retried, and how often at shutdown.
// Shorter times end other pods' old reads sooner, and press a sick server harder.
const retryInterval, drainInterval = 100 * time.Millisecond, 5 * time.Millisecond

// backlog is the invalidations that failed and have not landed since.
type backlog struct {
	limit int
	size  atomic.Int64

	mu      sync.RWMutex
	pending map[string]pending
	serial  uint64
}

type pending struct {
	removal
	serial uint64 // of the latest failure
}

// add widens a removal that does not fit. The widest ones always fit: there are
// at most 256 for each region, and 256 for all tags.
func (q *backlog) add(r removal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	old, known := q.pending[r.key]
	if !known && len(q.pending) >= q.limit && r.wider != nil {
		r = removal{key: r.wider(r.shard), shard: r.shard}
	}
	r.floor, r.floorTTL = r.floor.Max(old.floor), max(r.floorTTL, old.floorTTL)
	q.serial++
	q.pending[r.key] = pending{removal: r, serial: q.serial}
	q.size.Store(int64(len(q.pending)))
}

// covers reports whether an entry with these keys must be bypassed, and the floor that awaits it.
func (q *backlog) covers(names []string) (floor envelope.Revision, covered bool) {
	q.mu.RLock()
	defer q.mu.RUnlock()
	for _, name := range names {
		if p, ok := q.pending[name]; ok {
			return p.floor, true
		}
	}
	return floor, false
}

// landed forgets a removal unless its key has failed again since the retry began:
//
//  1. Retry: Redis applies it, and the reply is slow.
//  2. Writer: commits again, and its invalidation fails.
//  3. Retry: gets its reply, which says nothing about step 2.
func (q *backlog) landed(key string, asOf uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pending[key].serial <= asOf {
		delete(q.pending, key)
		q.size.Store(int64(len(q.pending)))
	}
}

func (b *Backend) retry() {
	q := &b.backlog
	var due []removal
	q.mu.RLock()
	asOf := q.serial
	for _, p := range q.pending {
		if b.pool.Up(p.shard) {
			due = append(due, p.removal)
		}
	}
	q.mu.RUnlock()

	for i, op := range b.send(due) {
		if op.Err == nil {
			b.pool.Changed(due[i].key)
			q.landed(due[i].key, asOf)
		}
	}
}
