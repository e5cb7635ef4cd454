package outbox_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/outbox"
)

func TestRelayFindsATransactionThatCommitsLate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install(priceTrigger)
	p := w.pod()
	p.relay(outbox.Config{PollInterval: never})
	w.awaitCached(1, 10000, p)

	early := w.begin()
	_, err := early.Exec(t.Context(), raisePrice)
	require.NoError(t, err)
	w.exec("UPDATE prices SET cents = 11000 WHERE id = 2")
	w.awaitDrained()
	require.EqualValues(t, 10000, p.price(1))

	require.NoError(t, early.Commit(t.Context()))
	w.awaitDrained()
	require.EqualValues(t, 12000, p.price(1))
}

// meter reads a relay's metrics as "name value-of-attribute".
type meter struct{ *sdkmetric.ManualReader }

func newMeter() (meter, outbox.Config) {
	reader := sdkmetric.NewManualReader()
	return meter{reader}, outbox.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}
}

func (m meter) read(t *testing.T) map[string]float64 {
	t.Helper()
	var collected metricdata.ResourceMetrics
	require.NoError(t, m.Collect(t.Context(), &collected))
	values := map[string]float64{}
	for _, scope := range collected.ScopeMetrics {
		for _, metric := range scope.Metrics {
			switch data := metric.Data.(type) {
			case metricdata.Sum[int64]:
				addPoints(values, metric.Name, data.DataPoints)
			case metricdata.Gauge[int64]:
				addPoints(values, metric.Name, data.DataPoints)
			case metricdata.Gauge[float64]:
				addPoints(values, metric.Name, data.DataPoints)
			}
		}
	}
	return values
}

func addPoints[N int64 | float64](values map[string]float64, name string, points []metricdata.DataPoint[N]) {
	for _, point := range points {
		words := []string{strings.TrimPrefix(name, "fencecache.outbox.")}
		for _, attr := range point.Attributes.ToSlice() {
			if attr.Key != "fencecache.namespace" {
				words = append(words, attr.Value.AsString())
			}
		}
		values[strings.Join(words, " ")] = float64(point.Value)
	}
}

func TestSeveralRelaysTakeEachRowOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install(priceTrigger)
	var meters []meter
	for range 3 {
		m, cfg := newMeter()
		cfg.BatchSize = 16
		w.pod().relay(cfg)
		meters = append(meters, m)
	}
	for i := range 10 {
		w.exec("INSERT INTO prices SELECT $1 + i, 1 FROM generate_series(10, 109) AS i", 100*i)
	}
	w.awaitDrained()
	var applied float64
	poll.Await(t, "the relays have counted", func() bool {
		applied = 0
		for _, m := range meters {
			applied += m.read(t)["rows applied"]
		}
		return applied >= 1000
	})
	require.InDelta(t, 1000, applied, 0)
}

func TestStuckRelayLosesItsRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	p.enqueue(outbox.Keys(p.prices, 1))

	stuck, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	signal := sync.OnceFunc(func() { close(stuck) })
	p.relayOn(w.tapped("commit\x00", func(conn net.Conn, message []byte) (int, error) {
		signal()
		<-release
		return conn.Write(message)
	}), outbox.Config{ClaimTimeout: time.Second})
	<-stuck

	p.relay(outbox.Config{PollInterval: 10 * time.Millisecond})
	w.awaitDrained()
}

func TestRelayListensAgainAfterLosingItsConnections(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	p.relayOn(w.connect(func(cfg *pgxpool.Config) { cfg.ConnConfig.RuntimeParams["application_name"] = "relay" }),
		outbox.Config{PollInterval: never})
	w.awaitListener()

	w.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'relay'")
	w.awaitLog("no LISTEN connection")
	for range 2 { // one that nobody hears, and one for the new connection
		p.enqueue(outbox.Keys(p.prices, 1))
		w.awaitDrained()
	}
}

func TestRelayPollsWhereListenDoesNotWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	m, cfg := newMeter()
	cfg.PollInterval = 10 * time.Millisecond
	p.relayOn(w.tapped("LISTEN", loseRequest), cfg)
	w.awaitLog("no LISTEN connection")
	for range 3 {
		p.enqueue(outbox.Keys(p.prices, 1))
		w.awaitDrained()
	}
	require.Subset(t, m.read(t), map[string]float64{"listening": 0})
}

func TestBadAndNewerRowsStayVisibleAndBlockNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	w.awaitCached(1, 10000, p)
	w.exec(raisePrice)
	w.exec(`INSERT INTO fencecache_outbox (namespace, format, kind, region, key, created_at)
		SELECT $1, format, kind, region, key, now() - interval '1 minute' FROM (VALUES
			(1, 'kye', 'price', 'private'::bytea), (1, 'key', 'pri{ce}', 'private'), (1, 'key', 'price', NULL),
			(1, 'tag', '', repeat('private', 1000000)::bytea), (1, 'region', repeat('r', 201), NULL), (0, 'key', 'price', 'private'),
			(2, 'prefix', 'price', 'private')) AS v (format, kind, region, key)`, w.namespace)
	p.enqueue(outbox.Keys(p.prices, 1))
	m, cfg := newMeter()
	cfg.BatchSize = 2
	p.relay(cfg)

	w.awaitRows(0, "format < 2 AND problem IS NULL")
	require.EqualValues(t, 12000, p.price(1))
	require.Equal(t, 6, w.rowsWhere("retry_at = 'infinity' AND attempts = 1"))
	require.Equal(t, 1, w.rowsWhere("format = 2 AND attempts = 0"))
	poll.Await(t, "the relay has counted", func() bool { got := m.read(t); return got["rows applied"] == 1 && got["listening"] == 1 })
	metrics := m.read(t)
	require.Subset(t, metrics, map[string]float64{"rows bad": 6, "backlog bad": 6, "backlog newer_format": 1, "backlog pending": 0})
	require.GreaterOrEqual(t, metrics["lag"], 60.0)
	require.Contains(t, w.logs.String(), "bad outbox rows")
	require.NotContains(t, w.logs.String()+fmt.Sprint(metrics), "private")

	w.exec("UPDATE fencecache_outbox SET kind = 'key', retry_at = DEFAULT WHERE kind = 'kye'")
	w.awaitRows(5, "retry_at = 'infinity' OR attempts = 1")
}

// These rows are format 1, which every release must apply. Never edit them.
func TestStoredFormat1Rows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	p.relay(outbox.Config{})
	for i, row := range []string{
		`'key', 'price', '\x31', NULL`, `'tag', '', 'shelf:1', NULL`, `'region', 'price', NULL, NULL`, `'key', 'price', '1', 10004`,
	} {
		w.awaitCached(1, int64(10000+i), p)
		w.exec("UPDATE prices SET cents = cents + 1")
		w.exec("INSERT INTO fencecache_outbox (format, namespace, kind, region, key, revision) VALUES (1, $1, "+row+")", w.namespace)
		w.awaitDrained()
	}
	_, err := p.prices.GetOrLoad(t.Context(), 1, func(context.Context, int64) (int64, error) { return 10003, nil })
	require.ErrorAs(t, err, new(*fencecache.BelowFloorError))
	require.EqualValues(t, 10004, p.price(1))
}

func TestNamespacesShareATable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ours, theirs := w.pod(), w.pod(func(cfg *fencecache.Config) { cfg.Namespace = newNamespace() })
	theirs.enqueue(outbox.Keys(theirs.prices, 1, 2))
	ours.enqueue(outbox.Keys(ours.prices, 1))
	ours.relay(outbox.Config{})
	poll.Await(t, "ours are drained", func() bool {
		backlog, err := ours.box.Backlog(t.Context(), w.db)
		return assert.NoError(t, err) && backlog == outbox.Backlog{}
	})
	backlog, err := theirs.box.Backlog(t.Context(), w.db)
	require.NoError(t, err)
	require.EqualValues(t, 2, backlog.Pending)
	require.Positive(t, backlog.Lag)

	err = ours.box.Enqueue(t.Context(), w.begin(), outbox.Tags("t"), outbox.Keys(theirs.prices, 1))
	require.ErrorContains(t, err, theirs.client.Namespace())
}

func TestRelayGoesOnAfterABatchThatWasCutShort(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	for _, rows := range []string{
		`'key', convert_to(rpad(i::text, 65536), 'UTF8') FROM generate_series(1, 200) AS i`,
		`'tag', convert_to(i::text, 'UTF8') FROM generate_series(1, 130) AS i`,
	} {
		w.exec("INSERT INTO fencecache_outbox (namespace, region, kind, key) SELECT $1, 'price', "+rows, w.namespace)
		// Nothing wakes this relay.
		stop := p.relayOn(w.tapped("LISTEN", loseRequest), outbox.Config{PollInterval: never, ClaimTimeout: poll.Patience})
		w.awaitDrained()
		stop()
	}
}

func TestRelayWorksWithoutPreparedStatements(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		db := w.connect(func(cfg *pgxpool.Config) { cfg.ConnConfig.DefaultQueryExecMode = mode })
		require.NoError(t, p.box.Transact(t.Context(), db, pgx.TxOptions{}, p.raise))
		w.exec("INSERT INTO fencecache_outbox (namespace, kind) VALUES ($1, 'wrong')", w.namespace)
		stop := p.relayOn(db, outbox.Config{})
		w.awaitRows(0, "problem IS NULL")
		stop()
	}
	require.Equal(t, 2, w.rowsWhere("true"))
}

func TestRelayFailsForWhatWaitingCannotCure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	ctx, cancel := context.WithTimeout(t.Context(), poll.Patience)
	defer cancel()
	require.ErrorContains(t, p.outbox(outbox.Config{Table: "missing"}).Relay(ctx, w.db), "create it with outbox.TableSQL")
	require.NoError(t, p.client.Close())
	require.ErrorIs(t, p.box.Relay(ctx, w.db), fencecache.ErrClosed)
}

func TestRelayWithoutARightFailsOnAnEmptyTable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	ctx, cancel := context.WithTimeout(t.Context(), poll.Patience)
	defer cancel()
	for i, rights := range []string{"SELECT, UPDATE", "SELECT, DELETE", "UPDATE, DELETE", "SELECT, DELETE, UPDATE (attempts)"} {
		_, pool := w.role(fmt.Sprint("relay", i), "GRANT "+rights+" ON fencecache_outbox")
		err := p.box.Relay(ctx, pool)
		require.ErrorContains(t, err, "permission denied", rights)
		require.ErrorContains(t, err, "SELECT, UPDATE and DELETE", rights)
	}
}

func TestNewNamesTheFieldThatIsWrong(t *testing.T) {
	t.Parallel()
	for field, cfg := range map[string]outbox.Config{
		"Table":        {Table: "a.b.c"},
		"BatchSize":    {BatchSize: -1},
		"PollInterval": {PollInterval: 500},
		"ClaimTimeout": {ClaimTimeout: 10},
	} {
		_, err := outbox.New(new(fencecache.Client), cfg)
		require.ErrorContains(t, err, "Config."+field)
	}
	_, err := outbox.New(nil, outbox.Config{})
	require.ErrorContains(t, err, "client is nil")
}
