package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// The pause before a reconnect doubles between these bounds. A shorter one closes the breaker sooner, and presses a sick server harder.
const firstReconnect, longestReconnect = 10 * time.Millisecond, 150 * time.Millisecond

// node is one primary, and its breaker.
//
// The breaker opens on the first timeout or failed connection, and from then on
// ops fail at once. Callers never probe a sick node: the node's own goroutine
// reconnects, and closes the breaker when the server has confirmed itself as a
// primary.
type node struct {
	pool *Pool
	addr string
	ctx  context.Context
	stop context.CancelCauseFunc

	state     atomic.Pointer[nodeState]
	probeKeys atomic.Pointer[[]string] // one per shard that the node serves
	probeTurn atomic.Uint32

	directBusy atomic.Bool
	crowded    atomic.Int64 // when callers last overlapped

	mu        sync.Mutex
	queue     []*Op
	senders   int
	gathering bool
}

// nodeState is up (link), down (err), or else connecting.
type nodeState struct {
	link      *link
	err       error
	connected chan struct{} // closed when connecting ends, well or not
	since     mono.Time
}

func connecting() *nodeState { return &nodeState{connected: make(chan struct{}), since: mono.Now()} }

func (p *Pool) newNode(addr string, probeKeys []string) *node {
	n := &node{pool: p, addr: addr}
	n.ctx, n.stop = context.WithCancelCause(p.group.Context())
	n.probeKeys.Store(&probeKeys)
	n.state.Store(connecting())
	p.group.Go(n.keepConnected)
	return n
}

func (n *node) keepConnected() {
	pause := &backoff.ExponentialBackOff{
		InitialInterval: firstReconnect, MaxInterval: longestReconnect,
		Multiplier: 2, RandomizationFactor: backoff.DefaultRandomizationFactor,
	}
	for n.ctx.Err() == nil {
		l, err := n.connect()
		if err == nil {
			err = n.serve(l)
		}
		if err == nil {
			pause.Reset()
			continue
		}
		n.setDown(err)
		tasks.Sleep(n.ctx, pause.NextBackOff())
	}
	n.setDown(context.Cause(n.ctx))
}

// serve returns when the link ends: with nil if it is worth waiting for the next one.
func (n *node) serve(l *link) error {
	started := mono.Now()
	if old := n.setState(&nodeState{link: l}); old.err != nil {
		n.pool.log.Info("fencecache: Redis node is back", "node", n.addr)
	}
	<-l.ctx.Done()
	cause := context.Cause(l.ctx)
	defer l.close(cause)
	if next := n.afterLink(l); next.err != nil || mono.Now().Sub(started) < firstReconnect {
		n.setDown(cause)
		return cause
	}
	return nil
}

// afterLink moves the node on from a link that has ended. Its goroutine and
// its callers race to do so, because no op may find the dead link again.
func (n *node) afterLink(l *link) *nodeState {
	state := n.state.Load()
	if state.link == l {
		next, cause := connecting(), context.Cause(l.ctx)
		if errors.Is(cause, ErrTimeout) || Refused(cause) {
			next = n.down(cause)
		}
		if n.state.CompareAndSwap(state, next) && next.err != nil {
			n.reportDown(cause)
		}
	}
	return n.state.Load()
}

func (n *node) down(cause error) *nodeState {
	return &nodeState{err: fmt.Errorf("%w: %s: %w", ErrBreakerOpen, n.addr, n.pool.redact(cause))}
}

func (n *node) setDown(cause error) {
	if old := n.setState(n.down(cause)); old.err == nil {
		n.reportDown(cause)
	}
}

func (n *node) reportDown(cause error) {
	if n.ctx.Err() == nil {
		n.pool.log.Warn("fencecache: Redis node is down; its keys go to the source", "node", n.addr, "error", n.pool.redact(cause))
		n.pool.refreshSoon()
	}
}

func (n *node) setState(next *nodeState) *nodeState {
	old := n.state.Swap(next)
	if old.connected != nil {
		close(old.connected)
	}
	return old
}

// current is the node's state, never with a dead link.
func (n *node) current() *nodeState {
	state := n.state.Load()
	if state.link != nil && state.link.ctx.Err() != nil {
		return n.afterLink(state.link)
	}
	return state
}

// awaitLink waits for a connection attempt until it is one command timeout old.
func (n *node) awaitLink() (*link, error) {
	state := n.current()
	if state.connected != nil {
		tasks.Pause(n.ctx, state.since.Add(n.pool.timeout).Sub(mono.Now()), state.connected)
		state = n.current()
	}
	if state.connected != nil {
		state = n.down(cmp.Or(context.Cause(n.ctx), ErrTimeout))
	}
	return state.link, state.err
}

// nextProbeKey takes the node's shards in turn, so that a lost one is noticed.
func (n *node) nextProbeKey() []string {
	names := *n.probeKeys.Load()
	if len(names) == 0 {
		return nil
	}
	i := int(n.probeTurn.Add(1) % uint32(len(names)))
	return names[i : i+1]
}
