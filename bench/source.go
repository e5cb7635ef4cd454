package main

import (
	"errors"
	"sync/atomic"
	"time"
)

var errOldRead = errors.New("old read")

// A source stands for the database. It gives a key's version, from which the value follows.
type source struct {
	delay time.Duration
	calls atomic.Int64
	// lastTook is how long the latest delayed call really took.
	lastTook atomic.Int64
	// committed and invalidated are each key's latest version, and the latest
	// one whose invalidation has returned. They are nil where nobody writes.
	committed, invalidated []atomic.Int64
}

func (s *source) load(i int) (version int64) {
	s.calls.Add(1)
	if s.committed != nil {
		version = s.committed[i].Load()
	}
	if s.delay > 0 {
		start := now()
		time.Sleep(s.delay)
		s.lastTook.Store(int64(now() - start))
	}
	return version
}

func (s *source) allowWrites(keys int) {
	s.committed, s.invalidated = make([]atomic.Int64, keys), make([]atomic.Int64, keys)
}

// write commits a new version of a key, and then invalidates it.
func (s *source) write(i int, invalidate func(int) error) (int64, error) {
	version := s.committed[i].Add(1)
	if err := invalidate(i); err != nil {
		return version, err
	}
	for {
		latest := s.invalidated[i].Load()
		if latest >= version || s.invalidated[i].CompareAndSwap(latest, version) {
			return version, nil
		}
	}
}

// watch gives errOldRead for a version that was replaced, and invalidated, before the read began.
func (s *source) watch(read op) op {
	return func(i int) (int64, error) {
		least := s.invalidated[i].Load()
		version, err := read(i)
		if err == nil && version < least {
			return version, errOldRead
		}
		return version, err
	}
}
