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
// A borrowed slot is the one place in a bulkhead that stands for its lender's.
type slots [2]bulkhead

// giveBack releases a load's slots. It takes each one's stand-in for good first,
// so one that is lent out stays taken until its borrower is done.
func (l *loadContext) giveBack(held slots) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	for i, lent := range l.lent {
		if lent == nil || lent.tryAcquire() {
			held[i].release()
			continue
		}
		go func() {
			lent <- struct{}{}
			held[i].release()
		}()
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
	defer func() {
		if err != nil && held[0] != nil {
			held[0].release()
		}
	}()
	var timeout <-chan time.Time
	for i, b := range j.bulkheads() {
		if b.tryAcquire() {
			held[i] = b
		} else if timeout == nil {
			timeout = time.After(j.cfg.BulkheadWait)
		}
		for held[i] == nil {
			lent, offered := j.lenders.find(b)
			select {
			case b <- struct{}{}:
				held[i] = b
			case lent <- struct{}{}:
				held[i] = lent
			case <-offered:
			case <-timeout:
				return held, ErrBulkheadFull
			case <-life.Done():
				return held, context.Cause(life)
			}
		}
	}
	return held, nil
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

// find returns the stand-in for a slot of b that a running load holds, or nil. It looks among
// the lenders and the loads that they are nested in. The channel is closed when there is a new lender.
func (s *lenders) find(b bulkhead) (lent bulkhead, offered <-chan struct{}) {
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
				return lent, s.offered
			}
		}
	}
	return nil, s.offered
}
