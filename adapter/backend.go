// Package adapter is the region on Redis: lookup, record and invalidate, and
// the fenced copies in front of them. The cache's correctness rests on this
// package and its scripts; the executor and the lease only save work.
//
// Most programs never import it. To drive lookup and record yourself, get a
// [Region] from the Adapter method of a fencecache.Region.
package adapter

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/script"
	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// BackendConfig is filled in by fencecache.Open.
type BackendConfig struct {
	Pool      *conn.Pool
	Scripts   *script.Set
	Telemetry *telemetry.Client
	Namespace string
	// Spaces are the identities to invalidate under. Reads use the first.
	Spaces     []*keys.Space
	FloorTTL   time.Duration
	MaxPending int
}

// Backend is one namespace on Redis, and the state that its regions share.
type Backend struct {
	cfg     BackendConfig
	pool    *conn.Pool
	group   *tasks.Group
	backlog backlog
	// changing counts the invalidation calls in progress, and awaited those of
	// them that began before draining. Steady writers must not hold up a drain.
	changing, awaited atomic.Int64
	draining          atomic.Bool
	fleet             fleet
}

// NewBackend starts the retries of failed invalidations. Shutdown stops them.
func NewBackend(cfg BackendConfig) *Backend {
	b := &Backend{cfg: cfg, pool: cfg.Pool, group: tasks.NewGroup()}
	b.backlog.limit = cfg.MaxPending
	b.fleet.backend = b
	b.group.Every(retryInterval, b.retry)
	return b
}

// Pending is the number of Redis keys whose invalidation awaits a retry.
func (b *Backend) Pending() int { return int(b.backlog.size.Load()) }

// Drain waits for the invalidations begun so far, and retries the pending ones,
// until none is left or ctx ends.
func (b *Backend) Drain(ctx context.Context) {
	b.draining.Store(true)
	retried := false
	for {
		retried = retried || b.Pending() > 0
		b.retry()
		// In this order, because a call that fails is pending before it ends.
		if b.awaited.Load() == 0 && b.Pending() == 0 {
			break
		}
		if !tasks.Sleep(ctx, drainInterval) {
			return
		}
	}
	if retried {
		awaitFence(ctx)
	}
}

// Unfinished is Pending, once the calls in progress have ended or ctx has.
func (b *Backend) Unfinished(ctx context.Context) int {
	for b.changing.Load() > 0 && tasks.Sleep(ctx, time.Millisecond) {
		continue
	}
	return b.Pending()
}

// Stop ends the backend's goroutines. With the pool closed they end at once.
func (b *Backend) Stop() { b.group.Stop(context.Background(), conn.ErrClosed) }
