package conn

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/mono"
)

const (
	// maxExchanges is how many pipelines may await a node's reply. Further ops queue up and merge.
	maxExchanges = 6
	// Bounds on one pipeline. A larger one costs less for each op, and holds up the ops behind it for longer.
	maxExchangeOps, maxExchangeBytes = 512, 1 << 20

	// For this long after callers have overlapped, they all queue: a round trip
	// for one op would then cost everyone more than it saves.
	crowdedFor = 500 * time.Microsecond
)

var errOverloaded = fmt.Errorf("%w: it never left the queue", ErrTimeout)

// waiter is a caller that waits for its ops.
type waiter struct {
	left atomic.Int32
	// served is when it began to wait, or last had a reply.
	served    atomic.Int64
	abandoned atomic.Bool
	done      chan struct{}
	then      func() // instead of done, for a single op that nobody waits for
}

var waiters = sync.Pool{New: func() any { return &waiter{done: make(chan struct{}, 1)} }}

func (c *waiter) finishOne() {
	if c.then != nil {
		c.then()
	} else if c.left.Add(-1) == 0 {
		c.done <- struct{}{}
	}
}

// tryDirect runs ops on the caller's goroutine if it has the node to itself.
// That cannot be interrupted, so a caller with a nearer deadline than the
// command timeout queues instead.
func (n *node) tryDirect(ctx context.Context, ops []*Op) bool {
	if mono.Now().Sub(mono.Time(n.crowded.Load())) < crowdedFor {
		return false
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < n.pool.timeout {
		return false
	}
	l := n.current().link
	if l == nil || exchangeLen(ops) < len(ops) {
		return false
	}
	if !n.directBusy.CompareAndSwap(false, true) {
		n.crowded.Store(int64(mono.Now()))
		return false
	}
	defer n.directBusy.Store(false)
	l.direct.exchange(ops)
	return true
}

// enqueue never blocks. Each op's waiter is told when it has a reply or an error.
func (n *node) enqueue(op *Op) {
	n.mu.Lock()
	n.queue = append(n.queue, op)
	start := n.addSender()
	n.mu.Unlock()
	if start {
		n.pool.group.Go(n.send)
	}
}

func (n *node) addSender() bool {
	if n.gathering || n.senders == maxExchanges || len(n.queue) == 0 {
		return false
	}
	n.gathering = true
	n.senders++
	return true
}

func (n *node) send() {
	var ops []*Op
	for more := true; more; more = n.stay() {
		// Callers that are ready to run get to add their ops first.
		runtime.Gosched()
		if ops = n.shed(n.take(ops[:0])); len(ops) == 0 {
			continue
		}
		if l, err := n.awaitLink(); err != nil {
			fail(ops, err, false)
		} else {
			l.shared.exchange(ops)
		}
		now := int64(mono.Now())
		if ops[0].waiter != ops[len(ops)-1].waiter {
			n.crowded.Store(now)
		}
		for _, op := range ops {
			op.waiter.served.Store(now)
			op.waiter.finishOne()
		}
	}
}

// shed fails the ops that have queued for a whole timeout, or whose caller has
// left. That bounds the queue of a node which is slow but never times out.
func (n *node) shed(ops []*Op) []*Op {
	oldest := int64(mono.Now().Add(-n.pool.timeout))
	return slices.DeleteFunc(ops, func(op *Op) bool {
		c := op.waiter
		if c.then != nil || c.served.Load() > oldest && !c.abandoned.Load() {
			return false
		}
		op.Err, op.Reply = errOverloaded, nil
		c.finishOne()
		return true
	})
}

func (n *node) take(ops []*Op) []*Op {
	n.mu.Lock()
	count := exchangeLen(n.queue)
	ops = append(ops, n.queue[:count]...)
	n.queue = slices.Delete(n.queue, 0, count)
	n.gathering = false
	start := n.addSender()
	n.mu.Unlock()
	if start {
		n.pool.group.Go(n.send)
	}
	return ops
}

// stay reports whether a sender that has finished an exchange gathers the next.
func (n *node) stay() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.senders--
	return n.addSender()
}

// exchangeLen is how many of the ops fit one exchange.
func exchangeLen(ops []*Op) int {
	bytes := 0
	for i, op := range ops {
		if i == maxExchangeOps || bytes > maxExchangeBytes {
			return i
		}
		bytes += op.size()
	}
	return len(ops)
}
