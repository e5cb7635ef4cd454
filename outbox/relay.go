package outbox

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/time/rate"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

const (
	// troublePause is the wait after a round that PostgreSQL or Redis failed.
	troublePause = 100 * time.Millisecond
	// logInterval spaces out the reports of a lasting problem.
	logInterval = 5 * time.Second
	// maxLanes is the most batches that one relay has in progress.
	maxLanes = 2
)

// relay is one run of Outbox.Relay.
type relay struct {
	*Outbox
	pool *pgxpool.Pool
	log  *slog.Logger
	wake chan struct{}

	listening atomic.Bool
	permitted atomic.Bool // the role was seen to have its rights
	rows      [fates]atomic.Int64

	databaseLog, listenLog, redisLog, mismatchLog rate.Sometimes
}

// Relay applies the namespace's rows, and deletes each once no pod can serve
// the old value. Any number of relays may run. Each borrows one connection of
// the pool for a batch, or two while there is a backlog, and keeps one more,
// outside the pool's limit, for LISTEN.
//
// When ctx ends it finishes its batch and returns nil. It outlasts outages of
// PostgreSQL and Redis. It fails only if it finds the client closed, or if from
// the start PostgreSQL refuses the login, the table is missing, or the role
// lacks SELECT, UPDATE or DELETE on it.
func (o *Outbox) Relay(ctx context.Context, pool *pgxpool.Pool) (err error) {
	r := &relay{
		Outbox: o, pool: pool, wake: make(chan struct{}, 1),
		log: o.cfg.Logger.With("namespace", o.client.Namespace(), "table", o.table),
	}
	for _, throttle := range []*rate.Sometimes{&r.databaseLog, &r.listenLog, &r.redisLog, &r.mismatchLog} {
		throttle.Interval = logInterval
	}
	metrics, err := r.publish()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, metrics.Unregister()) }()

	ctx, cancel := context.WithCancel(ctx)
	var listener sync.WaitGroup
	defer listener.Wait()
	defer cancel()
	listener.Go(func() { r.keepListening(ctx) })
	return r.run(ctx)
}

func (r *relay) run(ctx context.Context) error {
	for worked := false; ctx.Err() == nil; {
		if down := r.redisDown(); errors.Is(down, fencecache.ErrClosed) {
			return down
		} else if down != nil {
			r.warnRedis(ctx, down)
			tasks.Sleep(ctx, troublePause)
			continue
		}

		b, err := r.relayBatch(ctx)
		worked = worked || err == nil
		switch {
		case ctx.Err() != nil:
		case !worked && misconfigured(err):
			return err
		case err != nil:
			r.databaseLog.Do(func() { r.log.WarnContext(ctx, "fencecache: the outbox relay cannot use PostgreSQL", "error", err) })
			tasks.Sleep(ctx, troublePause)
		case b.more:
			r.catchUp(ctx)
		case b.mismatched():
			// A relay with the right secret, if there is one, gets to new rows first.
			tasks.Sleep(ctx, r.cfg.PollInterval)
		default:
			tasks.Pause(ctx, r.cfg.PollInterval, r.wake)
		}
	}
	return nil
}

// catchUp overlaps batches while there is a backlog, so that PostgreSQL works on
// one while another is with Redis or waits out the fence. It leaves an error for
// the next round to meet and report, and half of the pool to its other users.
func (r *relay) catchUp(ctx context.Context) {
	var lanes sync.WaitGroup
	for range min(maxLanes, r.pool.Stat().MaxConns()/2) {
		lanes.Go(func() {
			for r.redisDown() == nil {
				if b, err := r.relayBatch(ctx); err != nil || !b.more {
					return
				}
			}
		})
	}
	lanes.Wait()
}

// redisDown returns why no primary can be reached. Rows are then left
// untouched, for a relay that can reach one or for the end of the outage.
func (r *relay) redisDown() error {
	nodes := r.client.Stats().Nodes
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(n fencecache.NodeStatus) bool { return n.Err == nil }) {
		return nil
	}
	return nodes[0].Err
}

func (r *relay) warnRedis(ctx context.Context, err error) {
	r.redisLog.Do(func() { r.log.WarnContext(ctx, "fencecache: outbox rows are waiting for Redis", "error", err) })
}

// report counts and logs a batch that was committed.
func (r *relay) report(ctx context.Context, b *batch) {
	var counts [fates]int64
	var firstBad int64
	for _, c := range b.claims {
		if counts[c.fate]++; c.fate == bad && counts[bad] == 1 {
			firstBad = c.id
		}
	}
	for fate, count := range counts {
		r.rows[fate].Add(count)
	}
	if counts[bad] > 0 {
		r.log.ErrorContext(ctx, "fencecache: bad outbox rows were set aside; their problem column says why",
			"rows", counts[bad], "first_id", firstBad)
	}
	if counts[deferred] > 0 {
		r.warnRedis(ctx, b.err)
	}
	if counts[mismatched] > 0 {
		r.mismatchLog.Do(func() {
			r.log.ErrorContext(ctx, "fencecache: outbox rows are kept, because some pods still serve the old values", "error", b.err)
		})
	}
}
