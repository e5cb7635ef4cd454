package tasks

import (
	"sync"

	"github.com/fencecache/fencecache/internal/lib/mono"
)

// Deadlines watches many deadlines that are mostly withdrawn, and mostly set
// in order. Setting a runtime timer may wake another thread, which would be a
// good part of a round trip's cost; setting one of these takes a lock.
type Deadlines struct {
	group *Group
	wake  chan struct{}

	mu   sync.Mutex
	ring Deadline // ordered by time, from ring.next
	// wakeAt is when the watching goroutine looks again; zero if there is none.
	wakeAt mono.Time
}

// Deadline is embedded in what it times.
type Deadline struct {
	at         mono.Time
	owner      Expirer
	prev, next *Deadline
}

// Expirer is told, on a goroutine of the group, that its deadline has come or the group has stopped.
type Expirer interface{ Expire() }

// NewDeadlines watches on a goroutine of the group, while there is something to watch.
func NewDeadlines(group *Group) *Deadlines {
	s := &Deadlines{group: group, wake: make(chan struct{}, 1)}
	s.ring.prev, s.ring.next = &s.ring, &s.ring
	return s
}

// Set takes a deadline that is not set.
func (s *Deadlines) Set(d *Deadline, at mono.Time, owner Expirer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.ring.prev
	for before != &s.ring && before.at > at {
		before = before.prev
	}
	*d = Deadline{at: at, owner: owner, prev: before, next: before.next}
	d.prev.next, d.next.prev = d, d

	if s.wakeAt == 0 {
		s.wakeAt = at
		s.group.Go(s.watch)
	} else if at < s.wakeAt {
		Signal(s.wake)
	}
}

// Withdraw reports whether it has kept the deadline from expiring.
func (s *Deadlines) Withdraw(d *Deadline) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return d.unlink()
}

func (d *Deadline) unlink() bool {
	if d.next == nil {
		return false
	}
	d.prev.next, d.next.prev = d.next, d.prev
	d.prev, d.next = nil, nil
	return true
}

func (s *Deadlines) watch() {
	for next := s.expire(); next != 0; next = s.expire() {
		Pause(s.group.ctx, next.Sub(mono.Now()), s.wake)
	}
}

// expire returns when to look again, or zero if nothing is left.
func (s *Deadlines) expire() mono.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, stopped := mono.Now(), s.group.ctx.Err() != nil
	for d := s.ring.next; d != &s.ring && (stopped || d.at <= now); d = s.ring.next {
		d.unlink()
		s.group.Go(d.owner.Expire)
	}
	s.wakeAt = s.ring.next.at // which is zero for the ring itself
	return s.wakeAt
}
