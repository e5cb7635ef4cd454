package executor

import (
	"context"
	"slices"
	"sync"
	"time"
)

// bulkhead is a semaphore.
type bulkhead chan struct{}

func (b bulkhead) tryAcquire() bool {
	select {
	case b <- struct{}{}:
		return true
	default:
		return false
	}
}

func (b bulkhead) release() { <-b }

// slots are what one source call holds: of its region's bulkhead, and of its client's.
type slots [2]struct {
	of     bulkhead
	lender *loadContext // if it is borrowed
}

func (s slots) release() {
	for _, slot := range s {
		if slot.of != nil {
			slot.of.release()
		}
		if slot.lender != nil {
			slot.lender.letGo()
		}
	}
}

func (l *loadContext) letGo() {
	if l.holders.Add(-1) == 0 {
		l.held.release()
	}
}

func (e *Executor[K, V, T]) bulkheads() [2]bulkhead { return [2]bulkhead{e.bulkhead, e.group.bulkhead} }

// acquire takes a job's slots. A loader that reads the cache and waits for this
// job lends it its own, or else both could wait until their deadlines.
func (j *job[K, V, T]) acquire() (held slots, err error) {
	life := j.group.tasks.Context()
	if life.Err() != nil {
		return held, context.Cause(life)
	}
	var timeout <-chan time.Time
	for i, b := range j.bulkheads() {
		if b.tryAcquire() {
			held[i].of = b
		} else if timeout == nil {
			timeout = time.After(j.cfg.BulkheadWait)
		}
		for held[i].of == nil && err == nil {
			lent, lender, offered := j.lenders.find(b)
			select {
			case b <- struct{}{}:
				held[i].of = b
			case lent <- struct{}{}:
				// The lender's slots stay taken, because a borrower may outlive it.
				if lender.whileRunning(func() { lender.holders.Add(1) }) {
					held[i].of, held[i].lender = lent, lender
				} else {
					lent.release()
				}
			case <-offered:
			case <-timeout:
				err = ErrBulkheadFull
			case <-life.Done():
				err = context.Cause(life)
			}
		}
	}
	if err != nil {
		held.release()
	}
	return held, err
}

// lenders is the loads that wait for one job.
type lenders struct {
	mu      sync.Mutex
	loads   []*loadContext
	offered chan struct{}
}

func (s *lenders) add(l *loadContext) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.loads, l) {
		if s.loads = append(s.loads, l); s.offered != nil {
			close(s.offered)
			s.offered = nil
		}
	}
}

// find returns a running load that has a slot of b, among the lenders and the
// loads that they are nested in, and a bulkhead of one that stands for that slot.
// Both are nil if there is none. The channel is closed when there is a new lender.
func (s *lenders) find(b bulkhead) (lent bulkhead, lender *loadContext, offered <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.offered == nil {
		s.offered = make(chan struct{})
	}
	for _, l := range s.loads {
		for ; l != nil; l = l.outer {
			i := slices.Index(l.within[:], b)
			if i >= 0 && l.whileRunning(func() {
				if l.lent[i] == nil {
					l.lent[i] = make(bulkhead, 1)
				}
				lent = l.lent[i]
			}) {
				return lent, l, s.offered
			}
		}
	}
	return nil, nil, s.offered
}
