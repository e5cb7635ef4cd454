package conn

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/fence"
)

// link is a node's two connections. They live and die together.
type link struct {
	node *node
	// direct serves a lone caller on its own goroutine, which saves the two
	// goroutine switches of a pipelined connection.
	direct *lane
	// shared carries the merged ops of concurrent callers, and all tracked reads.
	shared *lane

	ctx  context.Context
	kill context.CancelCauseFunc
}

// lane is one connection and what is known about the server behind it.
type lane struct {
	*socket
	link  *link
	view  atomic.Pointer[View]
	fence atomic.Pointer[fence.Fence] // nil without tracking
}

func (n *node) connect() (*link, error) {
	l := &link{node: n}
	l.ctx, l.kill = context.WithCancelCause(n.ctx)
	l.direct, l.shared = &lane{link: l}, &lane{link: l}

	direct := make(chan error, 1)
	n.pool.group.Go(func() { direct <- l.direct.open(false, false) })
	tracking := !n.pool.option.DisableCache
	err := l.shared.open(true, tracking)
	if tracking && errors.Is(err, rueidis.ErrNoCache) {
		err = l.shared.open(true, false)
	}
	if directErr := <-direct; err == nil {
		err = directErr
	}
	if err != nil {
		// One lane's refusal cuts the other, whose error then says nothing.
		err = cmp.Or(context.Cause(l.ctx), err)
		l.close(err)
		return nil, err
	}
	return l, nil
}

func (l *link) close(cause error) {
	l.kill(cause)
	l.shared.retireFence()
	for _, lane := range []*lane{l.direct, l.shared} {
		if lane.socket != nil {
			lane.close()
		}
	}
}

func (c *lane) open(pipelined, tracking bool) (err error) {
	option := c.link.node.pool.option
	option.AlwaysPipelining, option.DisableCache = pipelined, !tracking
	// Nil selects OPTIN, so that only the reads that make copies cost Redis memory.
	option.ClientTrackingOptions, option.OnInvalidations = nil, nil
	if tracking {
		option.OnInvalidations = c.pushed
	}
	if c.socket, err = dialSocket(c.link.ctx, c.link.node.addr, option); err != nil {
		return err
	}
	if tracking {
		c.fence.Store(c.newFence())
	}
	return c.probe()
}

// pushed runs on the connection's reader, before any later reply is delivered.
func (c *lane) pushed(names []rueidis.RedisMessage) {
	pool := c.link.node.pool
	if names == nil { // a flush, or the connection's end
		c.retireFence()
		pool.Watchers.WakeAll()
		return
	}
	for i := range names {
		if name, err := names[i].ToString(); err == nil {
			pool.Changed(name)
		}
	}
}

func (c *lane) newFence() *fence.Fence {
	var f *fence.Fence
	f = fence.New(func() {
		c.link.node.enqueue(&Op{Command: Confirm, Track: true, waiter: &waiter{then: f.Idle}})
	})
	return f
}

// retireFence lets every copy from this connection run out.
func (c *lane) retireFence() {
	if c.fence.Load() != nil {
		c.fence.Swap(c.newFence()).Retire()
	}
}
