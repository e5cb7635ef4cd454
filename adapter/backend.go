// Package adapter is the cache on Redis: lookup, record and invalidate, and the
// fenced copies in front of them. The promise rests on this package and its
// scripts; the executor and the lease only save work.
//
//   - A late fill is refused in record.go and lua/record.lua.
//   - Who may share a load is decided in ticket.go.
//   - A local copy is served in copies.go, and outwaited in invalidate.go.
//   - An entry of another generation or primary is rejected in classify.go.
//   - A failed invalidation is kept in backlog.go.
//
// Most programs never import it. To drive lookup and record yourself, get a
// [Region] from the Adapter method of a fencecache.Region.
package adapter

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/script"
	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// closeGrace is how long Close waits for the calls that it has cut off to queue their failures.
const closeGrace = 100 * time.Millisecond

// Backend is one namespace on Redis, and the state that its regions share.
type Backend struct {
	cfg    Config
	spaces []*keys.Space // the identities to invalidate under; reads use the first
	pool   *conn.Pool
	group  *tasks.Group
	log    telemetry.Warnings

	backlog backlog
	fleet   fleet
	// changing counts the invalidations in progress, and awaited those of
	// them that began before draining. Steady writers must not hold up a drain.
	changing, awaited atomic.Int64
	draining          atomic.Bool
}

// Open connects to Redis, as fencecache.Open does.
func Open(ctx context.Context, cfg Config) (*Backend, error) {
	option, spaces, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	pool, err := conn.Open(ctx, conn.Config{
		Option: option, Namespace: cfg.Namespace, Timeout: cfg.CommandTimeout,
		Probe: script.Probe, Log: cfg.Logger, SteadyRenewal: cfg.SteadyRenewal,
	})
	if err != nil {
		return nil, fmt.Errorf("fencecache: connecting to Redis: %w", err)
	}
	b := &Backend{cfg: cfg, spaces: spaces, pool: pool, group: tasks.NewGroup(), log: telemetry.Warnings{Log: cfg.Logger}}
	b.backlog.limit, b.backlog.pending, b.fleet.backend = cfg.MaxPendingInvalidations, map[string]pending{}, b
	b.group.Every(retryInterval, b.retry)
	return b, nil
}

// NodeStatus describes one Redis primary.
type NodeStatus struct {
	// Addr is its host and port.
	Addr string
	// Up is false while its breaker is open; Err then says why.
	Up  bool
	Err error
	// Tracking is whether it sends the pushes that make local copies renewable.
	Tracking bool
}

// Nodes lists the primaries by address. While none is known, it lists the configured addresses.
func (b *Backend) Nodes() (nodes []NodeStatus) {
	for _, node := range b.pool.Nodes() {
		nodes = append(nodes, NodeStatus(node))
	}
	return nodes
}

// Pending is the number of Redis keys whose invalidation awaits a retry.
func (b *Backend) Pending() int { return int(b.backlog.size.Load()) }

// Drain waits for the invalidations begun so far, and retries the pending ones,
// until none is left or ctx ends. Meanwhile it runs stopLoads, and waits for that too.
func (b *Backend) Drain(ctx context.Context, stopLoads func()) {
	b.draining.Store(true)
	var loads sync.WaitGroup
	loads.Go(stopLoads)
	b.drain(ctx)
	loads.Wait()
	b.drain(ctx) // whatever failed meanwhile
}

func (b *Backend) drain(ctx context.Context) {
	retried := false
	for {
		retried = retried || b.Pending() > 0
		b.retry()
		// In this order, because an invalidation that fails is pending before it ends.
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

// Close disconnects. It logs and returns the number of Redis keys whose invalidation never landed.
func (b *Backend) Close() (abandoned int) {
	b.pool.Close()
	b.group.Stop(context.Background(), ErrClosed)
	for deadline := time.Now().Add(closeGrace); b.changing.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if abandoned = b.Pending(); abandoned > 0 {
		b.cfg.Logger.Error("fencecache: closed with invalidations pending; other pods may serve the old values until their hard TTL",
			"namespace", b.cfg.Namespace, "redis_keys", abandoned)
	}
	return abandoned
}
