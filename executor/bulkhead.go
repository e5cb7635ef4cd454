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

func (b bulkhead) enter(ctx context.Context, deadline time.Time) error {
	if b.tryEnter() {
		return nil
	}
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case b <- struct{}{}:
		return nil
	case <-timer.C:
		return ErrBulkheadFull
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b bulkhead) leave() { <-b }

// slots are the bulkheads that one source call has entered.
type slots [2]bulkhead

// enter takes a slot of the region and one of the client. A loader that reads
// the cache lends its slots to the nested load, which could otherwise wait for
// them for ever.
func (e *Executor[K, V]) enter(parent *load) (held slots, err error) {
	deadline := time.Now().Add(e.cfg.BulkheadWait)
	for i, b := range (slots{e.bulkhead, e.cfg.Client.bulkhead}) {
		if b.tryEnter() {
			held[i] = b
			continue
		}
		if lent := parent.lend(b); lent != nil {
			b = lent
		}
		if err := b.enter(e.group.Context(), deadline); err != nil {
			held.leave()
			return slots{}, err
		}
		held[i] = b
	}
	return held, nil
}

func (s slots) leave() {
	for _, b := range s {
		if b != nil {
			b.leave()
		}
	}
}
