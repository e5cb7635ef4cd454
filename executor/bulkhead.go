package executor

import (
	"context"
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

// slots are the bulkheads that one source call has entered.
type slots [2]bulkhead

func (s slots) leave() {
	for _, b := range s {
		if b != nil {
			b.leave()
		}
	}
}

// enter takes a slot of the region and one of the client. A loader that reads
// the cache and waits for this job lends it its own slots, or else both could
// wait until their deadlines.
func (j *job[K, V]) enter() (held slots, err error) {
	var timeout <-chan time.Time
	lender := j.parent
	for i, b := range (slots{j.bulkhead, j.cfg.Client.bulkhead}) {
		if b.tryEnter() {
			held[i] = b
		} else if timeout == nil {
			timeout = time.After(j.cfg.BulkheadWait)
		}
		for held[i] == nil && err == nil {
			lent := lender.lend(b)
			select {
			case b <- struct{}{}:
				held[i] = b
			case lent <- struct{}{}:
				held[i] = lent
			case lender = <-j.offers():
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

// offers delivers the loads that have come to wait for this job.
func (j *job[K, V]) offers() chan *load {
	j.lendersOnce.Do(func() { j.lenders = make(chan *load, maxOffers) })
	return j.lenders
}

const maxOffers = 8

// offer lends a load's slots to a flight that it waits for, and to those ahead of that one.
// The caller holds Executor.mu.
func (f *flight[K, V]) offer(lender *load) {
	for ; lender != nil && f != nil; f = f.before {
		select {
		case f.job.offers() <- lender:
		default:
		}
	}
}
