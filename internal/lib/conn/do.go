package conn

import (
	"context"
	"slices"

	"github.com/fencecache/fencecache/internal/lib/mono"
)

const (
	// A large batch enters the queues this many ops at a time, so that other callers get their turns.
	window = 2 * maxExchangeOps
	// maxAttempts ends a chain of redirects, between nodes that disagree.
	maxAttempts = 8
)

// Do carries out the ops, each of which ends with a Reply or an Err. It fails
// only when ctx ends; the ops are then still in use, and must be left alone.
func (p *Pool) Do(ctx context.Context, ops []*Op) error {
	for part := range slices.Chunk(ops, window) {
		started := mono.Now()
		for attempt := 1; len(part) > 0; attempt++ {
			if err := p.dispatch(ctx, part); err != nil {
				return err
			}
			var again []*Op
			for _, op := range part {
				if op.Err != nil && p.group.Context().Err() != nil {
					op.Err = ErrClosed
				} else if op.Err != nil && attempt < maxAttempts && p.reroute(op, started) {
					again = append(again, op)
				}
			}
			part = again
		}
	}
	return nil
}

// Run is Do for work that goes ahead whatever becomes of the caller.
func (p *Pool) Run(ops ...*Op) { _ = p.Do(context.Background(), ops) }

func (p *Pool) dispatch(ctx context.Context, ops []*Op) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	routes := p.routes.Load()
	if routes.err != nil {
		fail(ops, routes.err, false)
		return nil
	}
	spread := false
	for _, op := range ops {
		if op.route.link = nil; !op.route.asking {
			op.route.node = routes.nodes[op.Shard]
		}
		spread = spread || op.Track || op.route.node != ops[0].route.node
	}
	if first := ops[0].route.node; !spread && first != nil && first.tryDirect(ctx, ops) {
		return nil
	}

	c := waiters.Get().(*waiter)
	c.left.Store(int32(len(ops)))
	c.served.Store(int64(mono.Now()))
	for i, op := range ops {
		op.waiter = c
		if n := op.route.node; n != nil {
			n.enqueue(op)
		} else {
			fail(ops[i:i+1], errNoPrimary, false)
			c.finishOne()
		}
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		c.abandoned.Store(true)
		return ctx.Err()
	}
	waiters.Put(c)
	return nil
}
