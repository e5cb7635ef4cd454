package codec

import (
	"sync"
	"sync/atomic"
)

// memoSize is more than the tz database has names. It bounds the memory that
// stored bytes, or a program that loads a zone for each value, can tie up.
const memoSize = 1024

// memo remembers the results of a function, and forgets them all when it is full.
type memo[K comparable, V any] struct {
	results sync.Map
	count   atomic.Int32
}

func (m *memo[K, V]) get(key K, compute func(K) V) V {
	if found, ok := m.results.Load(key); ok {
		result, _ := found.(V)
		return result
	}
	result := compute(key)
	if m.count.Add(1) > memoSize {
		m.count.Store(1)
		m.results.Clear()
	}
	m.results.Store(key, result)
	return result
}
