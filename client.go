package fencecache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

const (
	// closeTimeout is how long Close retries invalidations, and so how long it can hold up a program's exit.
	closeTimeout = time.Second
	// closeGrace gives a Shutdown whose context has ended one try at its last commands.
	closeGrace = 100 * time.Millisecond
)

// Client is one namespace on one Redis deployment. It is safe for concurrent
// use; a process needs one.
type Client struct {
	namespace   string
	backend     *adapter.Backend
	executors   *executor.Group
	log         *slog.Logger
	instruments *instruments

	mu      sync.Mutex
	regions map[string]*regionState

	closed      atomic.Bool
	shutdown    sync.Once
	shutdownErr error
}

// Open connects to Redis. If Redis is down it succeeds all the same, and reads
// go to the source until Redis answers. It fails for what waiting would not
// cure: a bad config, a wrong password, missing rights, an untrusted certificate.
func Open(ctx context.Context, cfg Config) (*Client, error) {
	executors, err := executor.NewGroup(cfg.MaxConcurrentLoads, cfg.Mode)
	if err != nil {
		return nil, err
	}
	cfg.Namespace = strings.Clone(cfg.Namespace)
	c := &Client{namespace: cfg.Namespace, executors: executors, instruments: newInstruments(&cfg), regions: map[string]*regionState{}}
	c.log = cmp.Or(cfg.Logger, slog.Default())
	if c.backend, err = adapter.Open(ctx, cfg.backend(c.instruments)); err != nil {
		return nil, err
	}
	if err := c.instruments.publish(c.Stats); err != nil {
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

// Shutdown ends the loads in progress with [ErrClosed], releases their leases,
// finishes and retries invalidations until they land or ctx ends, and disconnects.
// It returns a [*ShutdownError] if something is left, and logs abandoned invalidations
// as an error. Later calls return the same.
func (c *Client) Shutdown(ctx context.Context) error {
	c.shutdown.Do(func() { c.shutdownErr = c.stop(ctx) })
	return c.shutdownErr
}

func (c *Client) stop(ctx context.Context) error {
	c.closed.Store(true)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		c.backend.Drain(ctx, func() { c.executors.Stop(ctx, ErrClosed) })
	}()
	select {
	case <-drained:
	case <-ctx.Done():
		tasks.Pause(context.Background(), closeGrace, drained)
	}
	left := ShutdownError{PendingInvalidations: c.backend.Close()} // which ends whatever still waits on Redis
	<-drained

	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	if left.LoadersRunning = !c.executors.Stop(grace, ErrClosed); left == (ShutdownError{}) {
		return c.instruments.close()
	}
	return errors.Join(&left, c.instruments.close())
}

// Close is [Client.Shutdown] with a limit of one second.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return c.Shutdown(ctx)
}
