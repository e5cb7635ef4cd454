package executor

import (
	"context"
	"slices"
	"sync"
	"time"
)

// bulkhead is a semaphore.
type bulkhead chan struct{}

func (b bulkhead) tryEnter() bool {
	select {
	case b <- struct{}{}:
		return true
	default:
		return false
	}
}

func (b bulkhead) leave() { <-b }

// slot is a place in a bulkhead, or a share of a lender's.
type slot struct {
	of     bulkhead
	lender *load
}

// slots are what one source call holds: of its region, and of its client.
type slots [2]slot

func (s slots) leave() {
	for _, held := range s {
		if held.of != nil {
			held.of.leave()
		}
		if held.lender != nil {
			held.lender.letGo()
		}
	}
}

// enter takes a job's slots. A loader that reads the cache and waits for this
// job lends it its own, or else both could wait until their deadlines.
func (j *job[K, V]) enter() (held slots, err error) {
	var timeout <-chan time.Time
	for i, b := range j.bulkheads() {
		if b.tryEnter() {
			held[i].of = b
		} else if timeout == nil {
			timeout = time.After(j.cfg.BulkheadWait)
		}
		for held[i].of == nil && err == nil {
			lent, lender, offered := j.lenders.lend(b)
			select {
			case b <- struct{}{}:
				held[i].of = b
			case lent <- struct{}{}:
				if lender.retain() {
					held[i] = slot{lent, lender}
				} else {
					lent.leave()
				}
			case <-offered:
			case <-timeout:
				err = ErrBulkheadFull
			case <-j.group.Context().Done():
				err = context.Cause(j.group.Context())
			}
		}
	}
	if err != nil {
		held.leave()
	}
	return held, err
}

func (e *Executor[K, V]) bulkheads() [2]bulkhead {
	return [2]bulkhead{e.bulkhead, e.cfg.Client.bulkhead}
}

// lend returns the nearest running load, from l outwards, that has a slot of b,
// and a bulkhead of one that stands for that slot. Both are nil if there is none.
func (l *load) lend(b bulkhead) (bulkhead, *load) {
	for ; l != nil; l = l.parent {
		if i := slices.Index(l.within[:], b); i >= 0 {
			if lent := l.standIn(i); lent != nil {
				return lent, l
			}
		}
	}
	return nil, nil
}

func (l *load) standIn(i int) bulkhead {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return nil
	}
	if l.lent[i] == nil {
		l.lent[i] = make(bulkhead, 1)
	}
	return l.lent[i]
}

// retain keeps a running load's slots taken until letGo, because a borrower may outlive its lender.
func (l *load) retain() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.holders.Add(1)
	}
	return !l.ended
}

func (l *load) letGo() {
	if l.holders.Add(-1) == 0 {
		l.held.leave()
	}
}

// lenders is the loads that wait for one job.
type lenders struct {
	mu      sync.Mutex
	loads   []*load
	offered chan struct{}
}

func (s *lenders) add(l *load) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.loads, l) {
		s.loads = append(s.loads, l)
		if s.offered != nil {
			close(s.offered)
			s.offered = nil
		}
	}
}

// lend is load.lend of the first lender that can. The channel is closed when there is another.
func (s *lenders) lend(b bulkhead) (lent bulkhead, lender *load, offered <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(s.loads) && lent == nil; i++ {
		lent, lender = s.loads[i].lend(b)
	}
	if s.offered == nil {
		s.offered = make(chan struct{})
	}
	return lent, lender, s.offered
}

// offer lends a load's slots to a flight that it waits for, and to those ahead of that one.
// The caller holds Executor.mu.
func (f *flight[K, V]) offer(lender *load) {
	for ; lender != nil && f != nil; f = f.before {
		f.job.lenders.add(lender)
	}
}
