package conn

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/mono"
)

const (
	// maxExchanges is how many pipelines may await a node's reply. Further ops queue up and merge.
	maxExchanges     = 4
	maxExchangeOps   = 512
	maxExchangeBytes = 1 << 20

	// For this long after callers have overlapped, they all queue: a round trip
	// for one op would then cost everyone more than it saves.
	crowdedFor = 500 * time.Microsecond
)

// call is a caller that waits for its ops.
type call struct {
	left atomic.Int32
	done chan struct{}
	then func() // instead of done, for a single op that nobody waits for
}

var calls = sync.Pool{New: func() any { return &call{done: make(chan struct{}, 1)} }}

func (c *call) finishOne() {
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

// enqueue never blocks. Each op's call is told when it has a reply or an error.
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
		ops = n.take(ops[:0])
		if l, err := n.awaitLink(); err != nil {
			fail(ops, err, false)
		} else {
			l.shared.exchange(ops)
		}
		if ops[0].call != ops[len(ops)-1].call {
			n.crowded.Store(int64(mono.Now()))
		}
		for _, op := range ops {
			op.call.finishOne()
		}
	}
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
