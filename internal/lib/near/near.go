// Package near is the in-process cache: decoded copies, each good for as long
// as its fence stands and its keys have had no push.
package near

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/maypok86/otter/v2"

	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/keytext"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/values"
)

const (
	// entryOverhead is otter's node, and its share of the hash table and the frequency sketch.
	entryOverhead = 112
	// recentKeys is about how many other keys may be read between the two reads
	// that earn a key a copy. More would track and copy keys that are not hot.
	recentKeys = 1 << 14
)

// Copy is never changed once it is in the cache.
type Copy[V any] struct {
	Fence *fence.Fence
	// Until is when the copy stops being fresh, or for a stale one, when the refresh's lease ends.
	Until mono.Time
	Mark  fence.Mark
	// Outcome is what a read that gets the copy reports.
	Outcome uint8
	// Expires is the hard expiry.
	Expires mono.Time
	Value   V
}

// Serves reports whether the copy may go to a caller who started at the given time.
func (c *Copy[V]) Serves(start mono.Time) bool {
	// The deadline is read first: the pushes before its renewal are then in the counters.
	return start < c.Fence.Deadline() && c.Intact(start)
}

// Intact reports whether nothing but a lapsed fence could stand in the way.
func (c *Copy[V]) Intact(now mono.Time) bool { return now < c.Until && c.Mark.Holds() }

// Cache holds one region's copies, by key or by the key's text.
type Cache[K comparable, V any] struct {
	byKey      *otter.Cache[K, *Copy[V]]
	byText     *otter.Cache[string, *Copy[V]]
	appendText func([]byte, K) ([]byte, error)
	recent     [recentKeys]atomic.Uint32
}

// New returns a cache of about maxBytes of heap, whose upkeep runs through
// spawn. appendText is for keys that cannot be compared as they are.
func New[K comparable, V any](maxBytes int64, spawn func(func()), appendText func([]byte, K) ([]byte, error)) *Cache[K, V] {
	if keytext.ByValue[K]() {
		return &Cache[K, V]{byKey: weighed[K, V](maxBytes, spawn)}
	}
	return &Cache[K, V]{byText: weighed[string, V](maxBytes, spawn), appendText: appendText}
}

func weighed[K comparable, V any](maxBytes int64, spawn func(func())) *otter.Cache[K, *Copy[V]] {
	keyBytes, valueBytes := values.Sizer[K](), values.Sizer[V]()
	fixed := entryOverhead + int(unsafe.Sizeof(*new(K))+unsafe.Sizeof(Copy[V]{}))
	return otter.Must(&otter.Options[K, *Copy[V]]{
		MaximumWeight: uint64(maxBytes),
		Executor:      spawn,
		Weigher: func(key K, c *Copy[V]) uint32 {
			return uint32(min(fixed+keyBytes(&key)+valueBytes(&c.Value)+c.Mark.Bytes(), math.MaxInt32))
		},
	})
}

// Hit returns the key's copy if a caller who starts now may have it. It renews
// the fence ahead of time, so that steady readers never find it lapsed.
func (n *Cache[K, V]) Hit(key K) *Copy[V] {
	c := n.Get(key)
	if c == nil {
		return nil
	}
	now := mono.Now()
	if !c.Serves(now) {
		return nil
	}
	if c.Fence.Deadline().Sub(now) < fence.Ahead {
		c.Fence.Renew()
	}
	return c
}

// Get returns the key's copy in whatever state, or nil.
func (n *Cache[K, V]) Get(key K) (c *Copy[V]) {
	if n.byKey != nil {
		c, _ = n.byKey.GetIfPresent(key)
		return c
	}
	buffer := keytext.Buffers.Get().(*[]byte)
	if text, err := n.appendText((*buffer)[:0], key); err == nil {
		c, _ = n.byText.GetIfPresent(unsafe.String(unsafe.SliceData(text), len(text)))
		*buffer = text
	}
	keytext.Buffers.Put(buffer)
	return c
}

// Put stores a copy, and keeps the key.
func (n *Cache[K, V]) Put(key K, c *Copy[V]) {
	if n.byKey != nil {
		n.byKey.Set(key, c)
	} else if text, err := n.appendText(nil, key); err == nil {
		n.byText.Set(string(text), c)
	}
}

// Wanted notes a read of the entry with this hash, and reports whether there
// was another lately. A key that is read once is not worth tracking and copying.
func (n *Cache[K, V]) Wanted(hash uint64) bool {
	slot, fingerprint := &n.recent[hash%recentKeys], uint32(hash>>32)
	return slot.Load() == fingerprint || slot.Swap(fingerprint) == fingerprint
}
