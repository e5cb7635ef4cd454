package executor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// MaxTTL is the longest TTL.
const MaxTTL = 10 * 365 * 24 * time.Hour

// load is what a loader call knows and chooses, whatever its types.
type load struct {
	life, values context.Context
	ends         mono.Time
	timer        atomic.Pointer[timer]

	parent *load
	// within is the bulkheads of the load's region and client.
	within [2]bulkhead
	// held is given up by the last of its holders: the load, and those it has lent to.
	held    slots
	holders atomic.Int32
	lagging bool
	// keyed is the *keyedLoad[K] that this is part of.
	keyed interface{ untyped() *load }

	mu    sync.Mutex
	ended bool
	ttl   choice
	lent  [2]bulkhead
}

// choice is a TTL that a loader has chosen; one that is not positive declines caching.
type choice struct {
	ttl time.Duration
	set bool
}

func choose(ttl time.Duration) choice { return choice{ttl: min(ttl, MaxTTL), set: true} }

type keyedLoad[K comparable] struct {
	load
	keys   []K
	floors map[K]envelope.Revision
	ttls   map[K]choice
	keySet map[K]bool
}

func (l *keyedLoad[K]) untyped() *load { return &l.load }

type loadKey struct{}

// Deadline, Done, Err and Value make a load its loader's context: the values of
// the caller who started it, under the load's own deadline.
func (l *load) Deadline() (time.Time, bool) { return l.timed().Deadline() }

func (l *load) Done() <-chan struct{} { return l.timed().Done() }

func (l *load) Err() error { return l.timed().Err() }

func (l *load) Value(key any) any {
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

// timed is made on first use, because it costs more than the rest of a load.
func (l *load) timed() context.Context {
	if t := l.timer.Load(); t != nil {
		return t
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer.Load() == nil {
		t := &timer{}
		t.Context, t.cancel = context.WithTimeoutCause(l.life, l.ends.Sub(mono.Now()), ErrLoadTimeout)
		if l.ended {
			t.cancel()
		}
		l.timer.Store(t)
	}
	return l.timer.Load()
}

// overdue is why the load should have ended by now, or nil.
func (l *load) overdue() error {
	if l.life.Err() == nil && mono.Now() >= l.ends {
		return ErrLoadTimeout
	}
	return context.Cause(l.life)
}

func loadOf(ctx context.Context) *load {
	l, _ := ctx.Value(loadKey{}).(*load)
	return l
}

func keyedLoadOf[K comparable](l *load) *keyedLoad[K] {
	if l == nil {
		return nil
	}
	keyed, _ := l.keyed.(*keyedLoad[K])
	return keyed
}

// end makes the load's choices final, and ends its context.
func (l *load) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	// An overdue context ends by itself, with the right cause.
	if t := l.timer.Load(); t != nil && l.overdue() == nil {
		t.cancel()
	}
}

// loading reports whether l, or a load that it is nested in, waits for the key in this region.
func (e *Executor[K, V]) loading(l *load, key K) bool {
	for ; l != nil; l = l.parent {
		if l.within[0] == e.bulkhead && keyedLoadOf[K](l).has(key) {
			return true
		}
	}
	return false
}

func (l *keyedLoad[K]) has(key K) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keySet == nil {
		l.keySet = make(map[K]bool, len(l.keys))
		for _, k := range l.keys {
			l.keySet[k] = true
		}
	}
	return !l.ended && l.keySet[key]
}

// chosen is the key's TTL, once the load has ended.
func (l *keyedLoad[K]) chosen(key K) choice {
	if own, ok := l.ttls[key]; ok {
		return own
	}
	return l.ttl
}

// SetTTL chooses the TTL of everything that the loader with this context returns.
func SetTTL(ctx context.Context, ttl time.Duration) {
	if l := loadOf(ctx); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.ended {
			l.ttl = choose(ttl)
		}
	}
}

// SetKeyTTL chooses the TTL of one key. A key of the wrong type might leave a
// value cached that must not be, so it declines the whole load instead.
func SetKeyTTL[K comparable](ctx context.Context, key K, ttl time.Duration) {
	l := keyedLoadOf[K](loadOf(ctx))
	if l == nil {
		SetTTL(ctx, 0)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ttls == nil && !l.ended {
		l.ttls = map[K]choice{}
	}
	if !l.ended {
		l.ttls[key] = choose(ttl)
	}
}

// Lagging reports whether the loader with this context may be within SourceLag of an invalidation.
func Lagging(ctx context.Context) bool {
	l := loadOf(ctx)
	return l != nil && l.lagging
}

// Floor is the revision below which the loader's value for the key will be refused.
func Floor[K comparable](ctx context.Context, key K) (revision int64, ok bool) {
	l := keyedLoadOf[K](loadOf(ctx))
	if l == nil {
		return 0, false
	}
	return l.floors[key].N, l.floors[key].Set
}
