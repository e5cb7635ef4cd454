package outbox_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
	"github.com/fencecache/fencecache/outbox"
)

// benchServers keeps Docker's port proxy out of the path: it would slow a loop of round trips more than a batch.
func benchServers(b *testing.B) (redis *testserver.Deployment, newWorld func() *world) {
	b.Helper()
	redis = testserver.New(b, testserver.Options{HostNetwork: true})
	postgres, err := testserver.StartPostgres(b.Context(), testserver.PostgresOptions{HostNetwork: true})
	testserver.RequireStarted(b, err)
	b.Cleanup(func() { require.NoError(b, postgres.Close()) })
	return redis, func() *world {
		url, err := postgres.NewDatabase(b.Context())
		require.NoError(b, err)
		return newWorldOn(b, redis.URL, url)
	}
}

func reportPercentiles(b *testing.B, times []time.Duration) {
	b.Helper()
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	for unit, percent := range map[string]int{"p50-ms": 50, "p99-ms": 99, "max-ms": 100} {
		b.ReportMetric(times[(len(times)*percent+99)/100-1].Seconds()*1000, unit)
	}
}

// The clock runs from sending a bare UPDATE until three pods, which had local
// copies, have read the new value. The relay has a client of its own.
func BenchmarkCommitToFresh(b *testing.B) {
	_, newWorld := benchServers(b)
	w := newWorld()
	w.install(priceTrigger)
	pods := []*pod{w.pod(), w.pod(), w.pod()}
	w.pod().relay(outbox.Config{})
	w.awaitListener()

	var times []time.Duration
	for cents := int64(10001); b.Loop(); cents++ {
		for _, p := range pods {
			poll.Await(w.tb, "the pod has a copy", func() bool { return p.fetch(1).Tier == fencecache.TierLocal })
		}
		start := time.Now()
		w.exec("UPDATE prices SET cents = $1 WHERE id = 1", cents)
		for _, p := range pods {
			for p.price(1) != cents {
				time.Sleep(100 * time.Microsecond)
			}
		}
		times = append(times, time.Since(start))
	}
	reportPercentiles(b, times)
}

// The writer is killed while Redis is paused; the clock starts at the unpause.
func BenchmarkUnpauseToFresh(b *testing.B) {
	redis, newWorld := benchServers(b)
	var times []time.Duration
	for b.Loop() {
		w := newWorld()
		times = append(times, pausedWrite(w, redis.Nodes()[0], func(*pod) { w.writeAndDie() }))
	}
	reportPercentiles(b, times)
}

// Both sides drain rows of distinct keys, through the same client and pool.
func BenchmarkDrain(b *testing.B) {
	const relayRows, loopRows = 200_000, 3000
	_, newWorld := benchServers(b)
	w := newWorld()
	p := w.pod()
	fill := func(rows int) {
		w.exec("TRUNCATE fencecache_outbox")
		w.exec(`INSERT INTO fencecache_outbox (namespace, kind, region, key)
			SELECT $1, 'key', 'price', convert_to(i::text, 'UTF8') FROM generate_series(1, $2::int) AS i`, w.namespace, rows)
	}

	var relayTime, loopTime time.Duration
	for b.Loop() {
		fill(relayRows)
		start := time.Now()
		stop := p.relay(outbox.Config{})
		poll.Await(w.tb, "it is drained", func() bool {
			return len(query[int64](w, "SELECT id FROM fencecache_outbox ORDER BY id DESC LIMIT 1")) == 0
		})
		relayTime += time.Since(start)
		stop()

		fill(loopRows)
		start = time.Now()
		var err error
		for err == nil {
			err = p.relayOneRow(b.Context())
		}
		loopTime += time.Since(start)
		require.True(b, errors.Is(err, pgx.ErrNoRows) && w.rowsWhere("true") == 0, err)
	}
	relayRate, loopRate := float64(b.N*relayRows)/relayTime.Seconds(), float64(b.N*loopRows)/loopTime.Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(relayRate, "relay-rows/s")
	b.ReportMetric(loopRate, "loop-rows/s")
	b.ReportMetric(relayRate/loopRate, "ratio")
}

// relayOneRow is as quick as a row-at-a-time relay can be while it is safe
// beside others: one prepared statement claims and deletes, and it skips the fence wait.
func (p *pod) relayOneRow(ctx context.Context) error {
	return pgx.BeginFunc(ctx, p.w.db, func(tx pgx.Tx) error {
		var region string
		var key []byte
		err := tx.QueryRow(ctx, `DELETE FROM fencecache_outbox
			WHERE id = (SELECT id FROM fencecache_outbox ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING region, key`).Scan(&region, &key)
		if err != nil {
			return err
		}
		return p.client.Invalidate(fencecache.WithoutFenceWait(ctx), fencecache.KeyTarget(region, string(key)))
	})
}
