package conn

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

const (
	// A large call enters the queues this many ops at a time, so that other callers get their turns.
	window = 2 * maxExchangeOps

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
				} else if op.Err != nil && attempt < maxAttempts && p.prepareRetry(op, started) {
					again = append(again, op)
				}
			}
			part = again
		}
	}
	return nil
}

// Run is Do for work that goes ahead whatever becomes of the caller.
func (p *Pool) Run(ops ...*Op) {
	_ = p.Do(context.Background(), ops)
}

func (p *Pool) dispatch(ctx context.Context, ops []*Op) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	routes := p.routes.Load()
	if routes.err != nil {
		fail(ops, routes.err, false)
		return nil
	}
	for _, op := range ops {
		op.via = routes.of(op)
	}
	first := routes.of(ops[0])
	spread := slices.ContainsFunc(ops, func(op *Op) bool { return op.Track || routes.of(op) != first })
	if !spread && first != nil && first.tryDirect(ctx, ops) {
		return nil
	}

	c := calls.Get().(*call)
	c.left.Store(int32(len(ops)))
	c.served.Store(int64(mono.Now()))
	for i, op := range ops {
		op.call = c
		if n := routes.of(op); n != nil {
			n.enqueue(op)
		} else {
			fail(ops[i:i+1], errNoPrimary, false)
			c.finishOne()
		}
	}
	if ctx.Done() == nil {
		<-c.done
	} else {
		select {
		case <-c.done:
		case <-ctx.Done():
			c.abandoned.Store(true)
			return ctx.Err()
		}
	}
	calls.Put(c)
	return nil
}

// prepareRetry reports whether a failed op is sent again, and sets where to.
func (p *Pool) prepareRetry(op *Op, started mono.Time) bool {
	asked := op.ask
	op.ask = nil
	switch kind := code(op.Err); {
	case errors.Is(op.Err, errLeftTopology):
		return true
	case asked == nil && kind != "ASK" && mono.Now().Sub(started) < p.timeout && p.rerouted(op, started):
		// Whatever went wrong, the shard has a new primary.
		return true
	case errors.Is(op.Err, ErrBreakerOpen) || errors.Is(op.Err, ErrTimeout) || errors.Is(op.Err, ErrClosed):
	case kind == "MOVED":
		if p.cluster.Load() && op.Stamp != nil {
			p.moved(op)
			return true
		}
	case kind == "ASK" && op.Command.OneKey:
		// For merged keys, ASK may mean that only some have left.
		if op.solo {
			op.ask = p.nodeAt(p.redirectTarget(op))
		}
		op.solo = true
		return true
	case kind == "":
		// An idle connection may have been closed long ago. Only a quick
		// failure is tried again, to keep a call near one command timeout.
		again := !op.resent && mono.Now().Sub(started) < p.timeout/4
		op.resent = true
		return again
	case op.Command.OneKey && !outOfService(op.Err):
		// Merged keys fail together while their slot migrates.
		again := !op.solo || kind == "TRYAGAIN"
		op.solo = true
		return again
	}
	return false
}

// rerouted reports whether the op's shard has left the node that failed it. A
// Cluster node that has just become a replica has a successor, so an
// invalidation waits a moment for the routes to name it.
func (p *Pool) rerouted(op *Op, started mono.Time) bool {
	demoted := p.cluster.Load() && op.Command.OneKey &&
		(code(op.Err) == "READONLY" || code(op.Err) == "MOVED" && errors.Is(op.Err, ErrBreakerOpen))
	for {
		p.mu.Lock() // a change of routes in progress may be the very cause
		changed := p.routes.Load().nodes[op.Shard] != op.via
		p.mu.Unlock()
		if changed || !demoted || mono.Now().Sub(started) >= p.timeout {
			return changed
		}
		p.refreshSoon()
		if !tasks.Sleep(p.group.Context(), minRefreshGap/4) {
			return false
		}
	}
}

// redirectTarget reads the address from "MOVED slot address" or "ASK slot address".
func (p *Pool) redirectTarget(op *Op) string {
	text := op.Err.Error()
	target := text[strings.LastIndexByte(text, ' ')+1:]
	colon := max(strings.LastIndexByte(target, ':'), 0)
	from := ""
	if n := p.routes.Load().nodes[op.Shard]; n != nil {
		from = n.addr
	}
	return joinAddress(target[:colon], strings.TrimPrefix(target[colon:], ":"), from)
}

// joinAddress builds a node's address. An empty host means that of the node which named it.
func joinAddress(host, port, namedBy string) string {
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(namedBy)
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
}
