package outbox_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
	"github.com/fencecache/fencecache/outbox"
)

// recoveryBound is five times the second that recovery should take, for a busy
// machine under the race detector. The old value would last for an hour.
const recoveryBound = 5 * time.Second

// pausedWrite caches 10000 on three pods, pauses Redis, has write commit 12000 and unpauses.
// It returns the time from then until every pod has 12000 in its cache.
func pausedWrite(w *world, redis *testserver.Node, write func(*pod)) time.Duration {
	tb := w.tb
	pods := []*pod{w.pod(impatient), w.pod(impatient), w.pod(impatient)}
	defer pods[1].relay(outbox.Config{})()
	w.awaitCached(1, 10000, pods...)

	require.NoError(tb, redis.Freeze(tb.Context()))
	// With its breaker open a client sends nothing that Redis could run when it resumes.
	for _, p := range pods {
		poll.Await(w.tb, "the pod notices", func() bool { return p.fetch(2).Outcome == fencecache.OutcomeBypassed })
	}
	write(pods[0])
	w.awaitLog("outbox rows are waiting for Redis")
	require.Equal(tb, 1, w.rowsWhere("true"))

	require.NoError(tb, redis.Thaw(tb.Context()))
	unpaused := time.Now()
	w.awaitCached(1, 12000, pods...)
	took := time.Since(unpaused)
	w.awaitDrained()
	return took
}

func TestWriteWhileRedisIsPausedReachesEveryPod(t *testing.T) {
	t.Parallel()
	redis := testserver.New(t, testserver.Options{})
	w := newWorldOn(t, redis.URL, testserver.PostgresURL(t))
	took := pausedWrite(w, redis.Nodes()[0], func(writer *pod) {
		err := writer.box.Transact(t.Context(), w.db, pgx.TxOptions{}, writer.raise)
		require.ErrorIs(t, err, outbox.ErrInvalidationPending)
		require.ErrorIs(t, err, fencecache.ErrNotApplied)
		require.NotErrorIs(t, err, outbox.ErrNotCommitted)
		require.EqualValues(t, 12000, writer.price(1))
	})
	require.Less(t, took, recoveryBound, "from the unpause until every pod has the new price")
}

func TestWriterKilledAfterItsCommitLosesNothing(t *testing.T) {
	t.Parallel()
	redis := testserver.New(t, testserver.Options{})
	w := newWorldOn(t, redis.URL, testserver.PostgresURL(t))
	took := pausedWrite(w, redis.Nodes()[0], func(*pod) { w.writeAndDie() })
	require.Less(t, took, recoveryBound, "from the unpause until every pod has the new price")
}

const doomedWriter = "doomed-writer"

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == doomedWriter {
		fmt.Println(runDoomedWriter(context.Background(), os.Args[2], os.Args[3], os.Args[4]))
		os.Exit(1)
	}
	m.Run()
}

func (w *world) writeAndDie() {
	self, err := os.Executable()
	require.NoError(w.tb, err)
	output, err := exec.CommandContext(w.tb.Context(), self, doomedWriter, w.redisURL, w.postgres, w.namespace).CombinedOutput()
	require.EqualError(w.tb, err, "signal: killed", "%s", output)
}

func runDoomedWriter(ctx context.Context, redisURL, postgresURL, namespace string) error {
	client, err := fencecache.Open(ctx, fencecache.Config{URL: redisURL, Namespace: namespace, Secret: []byte(secret)})
	if err != nil {
		return err
	}
	box, err := outbox.New(client, outbox.Config{})
	if err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, postgresURL)
	if err != nil {
		return err
	}
	return box.Transact(ctx, dieAfterCommit{conn}, pgx.TxOptions{}, func(tx pgx.Tx) (outbox.Invalidation, error) {
		_, err := tx.Exec(ctx, raisePrice)
		return outbox.NamedKeys("price", "1"), err
	})
}

type dieAfterCommit struct{ conn *pgx.Conn }

func (d dieAfterCommit) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	tx, err := d.conn.BeginTx(ctx, options)
	return doomedTx{tx}, err
}

type doomedTx struct{ pgx.Tx }

func (tx doomedTx) Commit(ctx context.Context) error {
	if err := tx.Tx.Commit(ctx); err != nil {
		return err
	}
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	time.Sleep(poll.Patience)
	return err
}

func TestOneDeadClusterNodeHoldsUpOnlyItsOwnRows(t *testing.T) {
	t.Parallel()
	// The node must stay down, and the others must keep serving.
	redis := testserver.New(t, testserver.Options{Topology: testserver.Cluster, Args: []string{"--cluster-node-timeout", "600000"}})
	w := newWorldOn(t, redis.URL, testserver.PostgresURL(t))
	w.exec("INSERT INTO prices SELECT i, 10000 FROM generate_series(3, 90) AS i")
	w.install(priceTrigger)
	reader, relayer, newcomer := w.pod(impatient), w.pod(impatient), w.pod(impatient)
	w.awaitCached(1, 10000, relayer)
	for id := range int64(90) {
		w.awaitCached(id+1, 10000, reader)
	}

	frozen, err := redis.PrimaryOf(t.Context(), keys.Fleet(w.namespace))
	require.NoError(t, err)
	require.NoError(t, frozen.Freeze(t.Context()))
	w.exec("UPDATE prices SET cents = 12000")

	// A client that has never seen the pods' identities cannot vouch for any row.
	stop := newcomer.relay(outbox.Config{})
	w.awaitRows(0, "attempts = 0")
	stop()
	require.Equal(t, 90, w.rowsWhere("problem LIKE '%could not be checked%'"))
	require.Error(t, newcomer.client.Close())
	w.exec("UPDATE fencecache_outbox SET attempts = 0, problem = NULL, retry_at = DEFAULT")

	stop = relayer.relay(outbox.Config{BatchSize: 8})
	w.awaitRows(0, "attempts = 0")
	kept := w.rowsWhere("true")
	require.Positive(t, kept)
	require.Less(t, kept, 90)
	require.Zero(t, w.rowsWhere("retry_at = 'infinity' OR problem IS NULL"), "an outage makes no row bad")
	for _, id := range query[int64](w, "SELECT id FROM prices EXCEPT SELECT convert_from(key, 'UTF8')::bigint FROM fencecache_outbox") {
		require.EqualValues(t, 12000, reader.price(id), "row %d was deleted", id)
	}

	// The relay's own retries die with it, which leaves only the rows.
	stop()
	require.Error(t, relayer.client.Close())
	require.NoError(t, frozen.Thaw(t.Context()))
	w.pod().relay(outbox.Config{})
	w.awaitDrained()
	for id := range int64(90) {
		w.awaitCached(id+1, 12000, reader)
	}
}

func TestRelayKeepsRowsUntilItCanCheckItsIdentity(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	redis, err := sharedRedis()
	require.NoError(t, err)
	node, list := redis.Nodes()[0], keys.Fleet(w.namespace)
	require.NoError(t, node.Do(t.Context(), "SET", list, "unreadable").Error())
	p := w.pod()
	p.enqueue(outbox.Keys(p.prices, 1, 2))
	p.relay(outbox.Config{PollInterval: 10 * time.Millisecond})
	w.awaitRows(2, "problem LIKE '%could not be checked%' AND retry_at < 'infinity'")

	require.NoError(t, node.Do(t.Context(), "DEL", list).Error())
	w.awaitDrained()
}

func TestWrongSecretKeepsRowsLoudlyWithoutStarvingNewOnes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	reader := w.pod()
	w.awaitCached(1, 10000, reader)
	w.exec(raisePrice)
	ids := make([]int64, 40)
	for i := range ids {
		ids[i] = int64(i)
	}
	reader.enqueue(outbox.Keys(reader.prices, ids...))

	wrong := w.pod(func(cfg *fencecache.Config) { cfg.Secret = []byte(secret + "-mistyped") })
	stop := wrong.relay(outbox.Config{BatchSize: 1, PollInterval: 10 * time.Millisecond})
	w.awaitRows(40, "problem LIKE '%secret or key version%' AND retry_at < 'infinity'")
	w.awaitLog(`level=ERROR msg="fencecache: outbox rows are kept`)
	reader.enqueue(outbox.Tags("newer"))
	w.awaitRows(1, "kind = 'tag' AND attempts > 0")
	require.EqualValues(t, 10000, reader.price(1))

	stop()
	reader.relay(outbox.Config{})
	w.awaitDrained()
	require.EqualValues(t, 12000, reader.price(1))
}
