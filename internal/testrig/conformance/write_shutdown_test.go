package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

func TestShutdownDrainsPendingInvalidations(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		db, reader := newSource(), e.products(tagged)
		row := db.commit(1, 10000)
		for name, invalidate := range invalidations {
			writer := newGatedPod(e, tagged)
			warm(t, reader, 1, db)
			loading := holdRead(t, writer.products, 2, db).answer
			writer.isolate()
			row = db.commit(1, row.Price+1)
			require.Error(t, invalidate(t.Context(), writer.products))

			done := make(chan error, 1)
			go func() { done <- writer.client.Shutdown(t.Context()) }()
			require.ErrorIs(t, mustArrive(t, loading).err, fencecache.ErrClosed, "the shutdown has begun")
			writer.gate.restore()
			require.NoError(t, <-done, name)
			require.Equal(t, row, fetch(t, reader, 1, db).Value, name)
			require.NoError(t, reader.Invalidate(t.Context(), 2))
		}
	})
}

func TestCloseReportsWhatIsLeft(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		var w podTelemetry
		pod := newGatedPod(e, productConfig{}, w.install)
		started, stubborn := make(chan struct{}), make(chan struct{})
		defer close(stubborn)
		loading := fetchAsync(t.Context(), pod.products, 9, func(context.Context, int64) (product, error) {
			close(started)
			<-stubborn
			return product{}, nil
		})
		<-started
		pod.isolate()
		require.Error(t, pod.Invalidate(t.Context(), 1, 2, 3))

		err := pod.client.Close()
		var left *fencecache.ShutdownError
		require.ErrorAs(t, err, &left)
		require.Equal(t, fencecache.ShutdownError{PendingInvalidations: 3, LoadersRunning: true}, *left)
		require.Regexp(t, `level=ERROR msg="fencecache: closed with invalidations pending.* redis_keys=3`, w.log.String())
		require.Equal(t, err, pod.client.Close())
		require.ErrorIs(t, mustArrive(t, loading).err, fencecache.ErrClosed)
	})
}

func TestShutdownEndsWithItsContextWhileRedisHangs(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		pod := newGatedPod(e, productConfig{}, longTimeout)
		pod.isolate()
		require.Error(t, pod.Invalidate(t.Context(), 1))
		retry := pod.gate.holdRepliesTo(":hv1:")
		pod.gate.reconnect()
		<-retry.caught
		pod.gate.holdReplies()

		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		context.AfterFunc(ctx, retry.release)
		started := time.Now()
		_ = pod.client.Shutdown(ctx)
		require.Less(t, time.Since(started), longCommandTimeout/2)
	})
}

func TestShutdownReleasesLeases(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		db, leaving, staying := newSource(), newGatedPod(e, productConfig{}), newGatedPod(e, productConfig{})
		db.commit(1, 10000)
		loading := holdRead(t, leaving.products, 1, db).answer
		require.NotRegexp(t, ",,;$", e.onlyEntry().text(), "the entry names the lease's owner")

		require.NoError(t, leaving.client.Shutdown(t.Context()))
		require.ErrorIs(t, mustArrive(t, loading).err, fencecache.ErrClosed)
		require.Empty(t, e.keysMatching(e.productEntry(1).name[len(e.namespace)+1:]), "the placeholder went with the lease")
		require.True(t, fetch(t, staying.products, 1, db).Stored)
	})
}

func TestInvalidationAfterCloseIsAnError(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		pod := newGatedPod(e, revised)
		require.NoError(t, pod.client.Close())
		for name, invalidate := range invalidations {
			err := invalidate(t.Context(), pod.products)
			require.ErrorIs(t, err, fencecache.ErrNotApplied, name)
			require.ErrorIs(t, err, fencecache.ErrClosed, name)
		}
		_, err := pod.SetIfNewer(t.Context(), 1, product{})
		require.ErrorIs(t, err, fencecache.ErrClosed)
	})
}
