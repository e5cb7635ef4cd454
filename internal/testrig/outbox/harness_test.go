package outbox_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testlog"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
	"github.com/fencecache/fencecache/outbox"
)

const (
	secret = "0123456789abcdef-outbox"
	// never is a TTL or an interval that no test outlasts.
	never = time.Hour
)

var (
	// sharedRedis is for tests that inject no fault. Its container ends with the process.
	sharedRedis = sync.OnceValues(func() (*testserver.Deployment, error) {
		return testserver.Start(context.Background(), testserver.Options{})
	})
	namespaces atomic.Int64
)

// world is a database with an outbox and a table of prices, and a namespace in Redis.
type world struct {
	tb                            testing.TB
	redisURL, postgres, namespace string
	db                            *pgxpool.Pool
	logs                          *testlog.Buffer
}

func newWorld(tb testing.TB) *world {
	tb.Helper()
	redis, err := sharedRedis()
	testserver.RequireStarted(tb, err)
	return newWorldOn(tb, redis.URL, testserver.PostgresURL(tb))
}

func newWorldOn(tb testing.TB, redisURL, postgresURL string) *world {
	tb.Helper()
	w := &world{tb: tb, redisURL: redisURL, postgres: postgresURL, namespace: newNamespace(), logs: testlog.New(tb)}
	w.db = w.connect(nil)
	table, err := outbox.TableSQL("")
	require.NoError(tb, err)
	w.exec(table)
	w.exec(`CREATE TABLE prices (id bigint PRIMARY KEY, cents bigint NOT NULL); INSERT INTO prices VALUES (1, 10000), (2, 10000)`)
	return w
}

func newNamespace() string { return fmt.Sprintf("test:outbox:%d:%d", os.Getpid(), namespaces.Add(1)) }

func (w *world) connect(change func(*pgxpool.Config)) *pgxpool.Pool {
	w.tb.Helper()
	cfg, err := pgxpool.ParseConfig(w.postgres)
	require.NoError(w.tb, err)
	if change != nil {
		change(cfg)
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	require.NoError(w.tb, err)
	w.tb.Cleanup(pool.Close)
	return pool
}

// role makes a role with a grant, and connects as it.
func (w *world) role(name, grant string) (string, *pgxpool.Pool) {
	w.tb.Helper()
	name = query[string](w, "SELECT current_database()")[0] + "_" + name
	w.exec(fmt.Sprintf("CREATE ROLE %s LOGIN; %s TO %[1]s", name, grant))
	return name, w.connect(func(cfg *pgxpool.Config) { cfg.ConnConfig.User = name })
}

func (w *world) exec(sql string, args ...any) {
	w.tb.Helper()
	_, err := w.db.Exec(w.tb.Context(), sql, args...)
	require.NoError(w.tb, err)
}

func (w *world) begin() pgx.Tx {
	w.tb.Helper()
	tx, err := w.db.Begin(w.tb.Context())
	require.NoError(w.tb, err)
	w.tb.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return tx
}

func query[T any](w *world, sql string, args ...any) []T {
	w.tb.Helper()
	rows, err := w.db.Query(w.tb.Context(), sql, args...)
	require.NoError(w.tb, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(w.tb, err)
	return values
}

func (w *world) rowsWhere(condition string) int {
	w.tb.Helper()
	return query[int](w, "SELECT count(*) FROM fencecache_outbox WHERE "+condition)[0]
}

func (w *world) awaitRows(want int, condition string) {
	w.tb.Helper()
	poll.Await(w.tb, fmt.Sprintf("%d rows have %s", want, condition), func() bool { return w.rowsWhere(condition) == want })
}

func (w *world) awaitDrained() {
	w.tb.Helper()
	w.awaitRows(0, "true")
}

const listeners = `FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%' AND state = 'idle'`

func (w *world) awaitListener() {
	w.tb.Helper()
	poll.Await(w.tb, "the relay listens", func() bool { return len(query[int](w, "SELECT pid "+listeners)) > 0 })
}

func (w *world) triggerSQL(trigger outbox.Trigger) string {
	w.tb.Helper()
	trigger.Namespace = w.namespace
	sql, err := trigger.SQL()
	require.NoError(w.tb, err)
	return sql
}

func (w *world) install(trigger outbox.Trigger) {
	w.tb.Helper()
	w.exec(w.triggerSQL(trigger))
}

var priceTrigger = outbox.Trigger{Table: "prices", Region: "price", Key: []string{"id"}}

// pod is one process of a service that caches prices.
type pod struct {
	w      *world
	client *fencecache.Client
	prices *fencecache.Region[int64, int64]
	box    *outbox.Outbox
}

func (w *world) pod(changes ...func(*fencecache.Config)) *pod {
	w.tb.Helper()
	cfg := fencecache.Config{
		URL: w.redisURL, Namespace: w.namespace, Secret: []byte(secret),
		CommandTimeout: 5 * time.Second, Logger: w.logs.Logger(),
	}
	for _, change := range changes {
		change(&cfg)
	}
	client, err := fencecache.Open(w.tb.Context(), cfg)
	require.NoError(w.tb, err)
	w.tb.Cleanup(func() { _ = client.Close() })
	p := &pod{w: w, client: client}
	p.prices, err = fencecache.NewRegion(client, "price", fencecache.RegionConfig[int64, int64]{
		SoftTTL: never, HardTTL: never, NegativeTTL: never,
		Revision: func(cents int64) int64 { return cents },
		Tags:     func(id int64) []string { return []string{fmt.Sprint("shelf:", id)} },
	})
	require.NoError(w.tb, err)
	p.box = p.outbox(outbox.Config{})
	return p
}

// impatient is for the pods that meet a frozen Redis.
func impatient(cfg *fencecache.Config) { cfg.CommandTimeout = 500 * time.Millisecond }

func (p *pod) outbox(cfg outbox.Config) *outbox.Outbox {
	p.w.tb.Helper()
	cfg.Logger = p.w.logs.Logger()
	box, err := outbox.New(p.client, cfg)
	require.NoError(p.w.tb, err)
	return box
}

func (p *pod) relay(cfg outbox.Config) (stop func()) { return p.relayOn(p.w.db, cfg) }

func (p *pod) relayOn(db *pgxpool.Pool, cfg outbox.Config) (stop func()) {
	box := p.outbox(cfg)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(p.w.tb, box.Relay(ctx, db)) })
	stop = func() { cancel(); running.Wait() }
	p.w.tb.Cleanup(stop)
	return stop
}

func (p *pod) load(ctx context.Context, id int64) (cents int64, err error) {
	err = p.w.db.QueryRow(ctx, "SELECT coalesce((SELECT cents FROM prices WHERE id = $1), -1)", id).Scan(&cents)
	if cents < 0 {
		return 0, fencecache.ErrNotFound
	}
	return cents, err
}

// absent is the price of a row that does not exist.
const absent = int64(0)

func (p *pod) fetch(id int64) fencecache.Result[int64] {
	p.w.tb.Helper()
	result, err := p.prices.Fetch(p.w.tb.Context(), id, p.load)
	if err != nil {
		require.ErrorIs(p.w.tb, err, fencecache.ErrNotFound)
	}
	return result
}

func (p *pod) price(id int64) int64 { return p.fetch(id).Value }

// awaitCached waits until every pod gets the price from the cache.
func (w *world) awaitCached(id, cents int64, pods ...*pod) {
	w.tb.Helper()
	for _, p := range pods {
		poll.Await(w.tb, fmt.Sprintf("price %d is cached as %d", id, cents), func() bool {
			result := p.fetch(id)
			return result.Value == cents && result.Tier != fencecache.TierSource
		})
	}
}

func (p *pod) enqueue(invalidations ...outbox.Invalidation) {
	p.w.tb.Helper()
	ctx := p.w.tb.Context()
	require.NoError(p.w.tb, pgx.BeginFunc(ctx, p.w.db, func(tx pgx.Tx) error { return p.box.Enqueue(ctx, tx, invalidations...) }))
}

const raisePrice = "UPDATE prices SET cents = 12000 WHERE id = 1"

// raise is a write for Transact.
func (p *pod) raise(tx pgx.Tx) (outbox.Invalidation, error) {
	_, err := tx.Exec(p.w.tb.Context(), raisePrice)
	return outbox.Before(p.prices, 1, 12000), err
}

func (w *world) awaitLog(text string) {
	w.tb.Helper()
	poll.Await(w.tb, "the log says "+text, func() bool { return strings.Contains(w.logs.String(), text) })
}
