package fencecache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

const (
	closeTimeout = time.Second
	// closeGrace gives a Shutdown whose context has ended one try at its last commands.
	closeGrace = 100 * time.Millisecond
)

// Client is one namespace on one Redis deployment. It is safe for concurrent
// use; a process needs one.
type Client struct {
	namespace string
	pool      *conn.Pool
	backend   *adapter.Backend
	keeper    *coordination.Keeper
	executors *executor.Shared
	telemetry *telemetry.Client

	closed      atomic.Bool
	shutdown    sync.Once
	shutdownErr error
}

// Open connects to Redis. If Redis is down it succeeds all the same, and reads
// go to the source until Redis answers. It fails for what waiting would not
// cure: a bad config, a wrong password, missing rights, an untrusted certificate.
func Open(ctx context.Context, cfg Config) (*Client, error) {
	option, err := cfg.complete()
	if err != nil {
		return nil, err
	}
	c := &Client{namespace: cfg.Namespace, executors: executor.NewShared(cfg.MaxConcurrentLoads)}
	if err := c.executors.SetMode(cfg.Mode); err != nil {
		return nil, fmt.Errorf("fencecache: Config.Mode: %w", err)
	}
	if c.telemetry, err = telemetry.New(cfg.Namespace, cfg.Logger, cfg.MeterProvider, cfg.TracerProvider); err != nil {
		return nil, fmt.Errorf("fencecache: Config.MeterProvider: %w", err)
	}
	c.pool, err = conn.Open(ctx, conn.Config{
		Option: option, Namespace: cfg.Namespace, Timeout: cfg.CommandTimeout,
		Probe: scripts.Probe, Log: cfg.Logger, SteadyRenewal: cfg.SteadyRenewal,
	})
	if err != nil {
		return nil, fmt.Errorf("fencecache: connecting to Redis: %w", err)
	}
	c.keeper = coordination.NewKeeper(c.pool, scripts)
	c.backend = adapter.NewBackend(adapter.BackendConfig{
		Pool: c.pool, Scripts: scripts, Telemetry: c.telemetry, Namespace: cfg.Namespace,
		Spaces: cfg.spaces(), FloorTTL: cfg.FloorTTL, MaxPending: cfg.MaxPendingInvalidations,
	})
	if err := c.telemetry.Publish(c.Stats); err != nil {
		return nil, errors.Join(fmt.Errorf("fencecache: Config.MeterProvider: %w", err), c.Close())
	}
	return c, nil
}

// Namespace is Config.Namespace.
func (c *Client) Namespace() string { return c.namespace }

// Invalidate removes keys, tags and regions that are named without their Go
// types, in one batch with one fence wait. The regions need not be open in
// this process. Otherwise it is like [Region.Invalidate]. If Redis fails, an
// [*UnconfirmedError] in the error says for which targets.
func (c *Client) Invalidate(ctx context.Context, targets ...Target) error {
	_, err := c.backend.Invalidate(ctx, targets...)
	return err
}

// InvalidateTag removes the entries with any of the tags, in every region of
// the namespace. Its cost does not depend on the number of entries. Otherwise
// it is like [Region.Invalidate].
func (c *Client) InvalidateTag(ctx context.Context, tags ...string) error {
	targets := make([]Target, len(tags))
	for i, tag := range tags {
		targets[i] = TagTarget(tag)
	}
	return c.Invalidate(ctx, targets...)
}

// ClearFloors deletes a region's entries together with their revision floors,
// which no invalidation lowers. Use it after a database restore has taken
// revisions back. It scans every primary, and needs the right to SCAN.
func (c *Client) ClearFloors(ctx context.Context, region string) error {
	return c.backend.ClearFloors(ctx, region)
}

// SetMode switches all regions of this client, for the reads that start from now on.
func (c *Client) SetMode(mode Mode) error { return c.executors.SetMode(mode) }

// Mode is the present mode.
func (c *Client) Mode() Mode { return c.executors.Mode() }

// Stats returns the client's counts and state.
func (c *Client) Stats() Stats {
	stats := c.telemetry.Stats()
	stats.Nodes, stats.PendingInvalidations = c.pool.Nodes(), c.backend.Pending()
	return stats
}

// Shutdown ends the loads in progress with [ErrClosed], releases their leases,
// finishes and retries invalidations until they land or ctx ends, and disconnects.
// It returns a [*ShutdownError] if something is left. Later calls return the same.
func (c *Client) Shutdown(ctx context.Context) error {
	c.shutdown.Do(func() { c.shutdownErr = c.stop(ctx) })
	return c.shutdownErr
}

func (c *Client) stop(ctx context.Context) error {
	c.closed.Store(true)
	settled := make(chan struct{})
	go func() {
		defer close(settled)
		var loads sync.WaitGroup
		loads.Go(func() { c.executors.Group.Stop(ctx, ErrClosed) })
		c.backend.Drain(ctx)
		loads.Wait()
		c.backend.Drain(ctx) // whatever failed meanwhile
	}()
	select {
	case <-settled:
	case <-ctx.Done():
		tasks.Pause(context.Background(), closeGrace, settled)
	}
	c.pool.Close() // which ends whatever still waits on Redis
	<-settled
	c.keeper.Stop()
	c.backend.Stop()

	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	left := ShutdownError{PendingInvalidations: c.backend.Unfinished(grace), LoadersRunning: !c.executors.Group.Stop(grace, ErrClosed)}
	if left == (ShutdownError{}) {
		return c.telemetry.Close()
	}
	return errors.Join(&left, c.telemetry.Close())
}

// Close is [Client.Shutdown] with a limit of one second.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return c.Shutdown(ctx)
}
