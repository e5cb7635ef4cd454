// Package tasks gives goroutines an owner and a stop path.
package tasks

import (
	"context"
	"sync/atomic"
	"time"
)

// maxIdle bounds the goroutines that linger, and so the memory of their stacks.
const maxIdle = 128

// Group is a set of goroutines that stop together. Unlike a sync.WaitGroup,
// it lets Go race with Stop.
type Group struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running atomic.Int64
	work    chan func() // to the goroutines that linger
	idle    atomic.Int32
}

// NewGroup returns an empty group.
func NewGroup() *Group {
	g := &Group{work: make(chan func())}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	return g
}

// Context ends when the group is stopped.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs fn on a goroutine of its own.
func (g *Group) Go(fn func()) {
	select {
	case g.work <- fn:
	default:
		g.running.Add(1)
		go g.serve(fn)
	}
}

// serve lingers for more work, because growing a new goroutine's stack costs
// more than most of the work does; see BenchmarkGo.
func (g *Group) serve(fn func()) {
	defer g.running.Add(-1)
	for ; fn != nil; fn = g.next() {
		fn()
	}
}

func (g *Group) next() func() {
	defer g.idle.Add(-1)
	if g.idle.Add(1) > maxIdle || g.ctx.Err() != nil {
		return nil
	}
	return <-g.work
}

// Every calls fn once per interval until the group is stopped.
func (g *Group) Every(interval time.Duration, fn func()) {
	g.Go(func() {
		for Sleep(g.ctx, interval) {
			fn()
		}
	})
}

// Stop ends the group's context with cause and waits for its goroutines, or
// for ctx. It reports whether all of them have returned.
func (g *Group) Stop(ctx context.Context, cause error) bool {
	g.cancel(cause)
	for g.running.Load() > 0 {
		select {
		case g.work <- nil: // dismisses one that lingers
		case <-time.After(time.Millisecond):
			if ctx.Err() != nil {
				return g.running.Load() == 0
			}
		}
	}
	return true
}

// Sleep waits for d and reports whether ctx outlasted it.
func Sleep(ctx context.Context, d time.Duration) bool { return Pause(ctx, d, nil) }

// Pause is Sleep that also ends when wake is signalled.
func Pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Signal wakes a Pause on a channel of capacity one, and never blocks.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
