package executor

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/settings"
)

// declined is the TTL of a result that must not be cached.
const declined time.Duration = -1

// loadContext is the part of a load that has no type parameters, and its loader's
// context: the values of the caller who started it, under the load's own deadline.
type loadContext struct {
	life, values context.Context
	deadline     time.Time
	timed        atomic.Pointer[timedContext]

	typed   interface{ indexOfID(string) (int, bool) } // the load itself
	index   map[string]int
	indexed sync.Once
	outer   *loadContext
	// waitsFor is guarded by waitGraph.
	waitsFor []*atomic.Pointer[loadContext]

	// within is the bulkheads of the load's region and client.
	within [2]bulkhead

	mu      sync.Mutex
	ended   bool
	lent    [2]bulkhead
	ttl     time.Duration
	keyTTLs map[int]time.Duration
}

type loadKey struct{}

func loadOf(ctx context.Context) *loadContext {
	l, _ := ctx.Value(loadKey{}).(*loadContext)
	return l
}

func (l *loadContext) Deadline() (time.Time, bool) { return l.deadline, true }
func (l *loadContext) Done() <-chan struct{}       { return l.arm().Done() }
func (l *loadContext) Err() error                  { return l.arm().Err() }

func (l *loadContext) Value(key any) any {
	if key == (loadKey{}) {
		return l
	}
	// Package context finds the cause of an end, and links children, through a value.
	if timed := l.timed.Load(); timed != nil && timed.Value(key) != nil {
		return timed.Value(key)
	}
	return l.values.Value(key)
}

type timedContext struct {
	context.Context
	cancel context.CancelFunc
}

// arm makes the context that ends the load, at its deadline or with the client. That costs
// more than all else in a load, so it waits until the loader asks or the load proves slow.
func (l *loadContext) arm() *timedContext {
	if l.timed.Load() == nil {
		t := &timedContext{}
		t.Context, t.cancel = context.WithDeadlineCause(l.life, l.deadline, ErrLoadTimeout)
		if !l.timed.CompareAndSwap(nil, t) || !l.whileRunning(func() {}) {
			t.cancel()
		}
	}
	return l.timed.Load()
}

// whileRunning calls fn under the lock, unless the load is nil or has ended. It reports whether it did.
func (l *loadContext) whileRunning(fn func()) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		fn()
	}
	return !l.ended
}

// ttlOf is the loader's choice for its i-th key, or zero. It is read once the load has ended.
func (l *loadContext) ttlOf(i int) time.Duration {
	if l.ttl == declined {
		return declined
	}
	return cmp.Or(l.keyTTLs[i], l.ttl)
}

// choose returns the TTL that replaces an earlier choice. A result that was declined stays so.
func choose(earlier, ttl time.Duration) time.Duration {
	if ttl <= 0 || earlier == declined {
		return declined
	}
	return min(ttl, settings.MaxDuration)
}

// SetTTL is fencecache.SetTTL.
func SetTTL(ctx context.Context, ttl time.Duration) {
	l := loadOf(ctx)
	l.whileRunning(func() { l.ttl = choose(l.ttl, ttl) })
}

// typedLoad is the load of ctx, and the same as an I if it has those methods.
func typedLoad[I any](ctx context.Context) (l *loadContext, typed I, ok bool) {
	if l = loadOf(ctx); l != nil {
		typed, ok = l.typed.(I)
	}
	return l, typed, ok
}

// SetKeyTTL is fencecache.SetKeyTTL.
func SetKeyTTL[K comparable](ctx context.Context, key K, ttl time.Duration) {
	l, keys, ok := typedLoad[interface{ indexOf(K) (int, bool) }](ctx)
	if !ok { // a key of the wrong type might leave a value cached that must not be
		SetTTL(ctx, 0)
	} else if i, asked := keys.indexOf(key); asked {
		l.whileRunning(func() {
			if l.keyTTLs == nil {
				l.keyTTLs = map[int]time.Duration{}
			}
			l.keyTTLs[i] = choose(l.keyTTLs[i], ttl)
		})
	}
}

// Ticket gives a loader, with its context, the store's ticket for one of its keys.
func Ticket[T any, K comparable](ctx context.Context, key K) (ticket T, ok bool) {
	if _, l, typed := typedLoad[interface{ ticketOf(K) (T, bool) }](ctx); typed {
		return l.ticketOf(key)
	}
	return ticket, false
}

// AnyTicket reports whether the ticket of any of the loader's keys matches.
func AnyTicket[T any](ctx context.Context, matches func(*T) bool) bool {
	_, l, typed := typedLoad[interface{ anyTicket(func(*T) bool) bool }](ctx)
	return typed && l.anyTicket(matches)
}
