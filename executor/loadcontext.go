package executor

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/settings"
)

// MaxTTL is the longest TTL.
const MaxTTL = settings.MaxDuration

// declined is the TTL of a result that must not be cached.
const declined time.Duration = -1

// loadContext is the part of a load that has no type parameters, and its loader's
// context: the values of the caller who started it, under the load's own deadline.
type loadContext struct {
	life, values context.Context
	deadline     time.Time
	timer        atomic.Pointer[timer]

	typed   interface{ indexOfID(string) (int, bool) } // the load itself
	index   map[string]int
	indexed sync.Once
	outer   *loadContext
	// waitsFor is guarded by waitGraph.
	waitsFor []*atomic.Pointer[loadContext]

	// within is the bulkheads of the load's region and client. held is given up
	// by the last of its holders: the load, and those that it has lent to.
	within  [2]bulkhead
	held    slots
	holders atomic.Int32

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
func (l *loadContext) Done() <-chan struct{}       { return l.timed().Done() }
func (l *loadContext) Err() error                  { return l.timed().Err() }

func (l *loadContext) Value(key any) any {
	if key == (loadKey{}) {
		return l
	}
	// Package context finds the cause of an end, and links children, through a value.
	if timer := l.timer.Load(); timer != nil {
		if value := timer.Value(key); value != nil {
			return value
		}
	}
	return l.values.Value(key)
}

type timer struct {
	context.Context
	cancel context.CancelFunc
}

// timed is made on first use, because it costs more than all else in a load.
func (l *loadContext) timed() context.Context {
	if t := l.timer.Load(); t != nil {
		return t
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer.Load() == nil {
		t := &timer{}
		if t.Context, t.cancel = context.WithDeadlineCause(l.life, l.deadline, ErrLoadTimeout); l.ended {
			t.cancel()
		}
		l.timer.Store(t)
	}
	return l.timer.Load()
}

// overdue is why the load should have ended by now, or nil.
func (l *loadContext) overdue() error {
	if l.life.Err() == nil && time.Until(l.deadline) <= 0 {
		return ErrLoadTimeout
	}
	return context.Cause(l.life)
}

// end makes the loader's choices final, and ends its context.
func (l *loadContext) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	// An overdue context ends by itself, with the right cause.
	if t := l.timer.Load(); t != nil && l.overdue() == nil {
		t.cancel()
	}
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
	return min(ttl, MaxTTL)
}

// SetTTL is fencecache.SetTTL.
func SetTTL(ctx context.Context, ttl time.Duration) {
	l := loadOf(ctx)
	l.whileRunning(func() { l.ttl = choose(l.ttl, ttl) })
}

type keyIndex[K comparable] interface{ indexOf(K) (int, bool) }

type ticketList[T any] interface{ ticket(int) (T, bool) }

// typedLoad is the load of ctx, if it has the methods of I.
func typedLoad[I any](ctx context.Context) (typed I, ok bool) {
	if l := loadOf(ctx); l != nil {
		typed, ok = l.typed.(I)
	}
	return typed, ok
}

// SetKeyTTL is fencecache.SetKeyTTL.
func SetKeyTTL[K comparable](ctx context.Context, key K, ttl time.Duration) {
	keys, ok := typedLoad[keyIndex[K]](ctx)
	if !ok { // a key of the wrong type might leave a value cached that must not be
		SetTTL(ctx, 0)
	} else if i, asked := keys.indexOf(key); asked {
		l := loadOf(ctx)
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
	keys, hasKeys := typedLoad[keyIndex[K]](ctx)
	if tickets, hasTickets := typedLoad[ticketList[T]](ctx); hasKeys && hasTickets {
		if i, asked := keys.indexOf(key); asked {
			return tickets.ticket(i)
		}
	}
	return ticket, false
}

// Tickets is [Ticket] for all of the loader's keys.
func Tickets[T any](ctx context.Context) iter.Seq[T] {
	return func(yield func(T) bool) {
		tickets, more := typedLoad[ticketList[T]](ctx)
		for i := 0; more; i++ {
			ticket, ok := tickets.ticket(i)
			more = ok && yield(ticket)
		}
	}
}
