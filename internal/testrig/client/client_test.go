package client

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// Most of these tests count the whole process's goroutines or allocations, so none is parallel.

type textConfig = fencecache.RegionConfig[string, string]

func echo(_ context.Context, key string) (string, error) { return key, nil }

func open(t *testing.T, url string) (*fencecache.Client, error) {
	t.Helper()
	return fencecache.Open(t.Context(), fencecache.Config{
		URL: url, Namespace: "test:client", Secret: []byte("a secret for the tests"),
		CommandTimeout: 10 * time.Second, Logger: slog.New(slog.DiscardHandler),
	})
}

func openClient(t *testing.T, url string) *fencecache.Client {
	t.Helper()
	client, err := open(t, url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func onBothServers(t *testing.T, options testserver.Options, test func(*testing.T, *testserver.Deployment)) {
	t.Helper()
	for _, options.Engine = range []testserver.Engine{testserver.Miniredis, testserver.Redis7} {
		t.Run(string(options.Engine), func(t *testing.T) { test(t, testserver.New(t, options)) })
	}
}

func readUntilLocal[K comparable, V any](t *testing.T, r *fencecache.Region[K, V], key K, load func(context.Context, K) (V, error)) {
	t.Helper()
	for range 10_000 {
		if got, _ := r.Fetch(t.Context(), key, load); got.Tier == fencecache.TierLocal {
			return
		}
	}
	require.FailNow(t, "the key never reached the near cache")
}

func TestCloseEndsEveryLoadAndGoroutine(t *testing.T) {
	onBothServers(t, testserver.Options{}, func(t *testing.T, server *testserver.Deployment) {
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		client, other := openClient(t, server.URL), openClient(t, server.URL)
		cfg := textConfig{MaxConcurrentLoads: 1, LoadTimeout: time.Hour}
		r, err := fencecache.NewRegion(client, "product", cfg)
		require.NoError(t, err)
		rival, err := fencecache.NewRegion(other, "product", cfg)
		require.NoError(t, err)
		readUntilLocal(t, r, "hot", echo)

		loading, errs := make(chan struct{}, 4), make(chan error, 4)
		start := func(r *fencecache.Region[string, string], key string) {
			go func() {
				_, err := r.GetOrLoad(context.WithoutCancel(t.Context()), key, func(ctx context.Context, _ string) (string, error) {
					loading <- struct{}{}
					<-ctx.Done()
					return "", ctx.Err()
				})
				errs <- err
			}()
		}
		start(rival, "leased elsewhere")
		start(r, "loading")
		<-loading
		<-loading
		start(r, "leased elsewhere")
		start(r, "queued for the bulkhead")
		poll.Await(t, "three leases are claimed", func() bool { return client.Stats().Regions["product"].LeasesClaimed == 3 })

		require.NoError(t, client.Shutdown(t.Context()))
		require.NoError(t, other.Shutdown(t.Context()))
		for range 4 {
			require.ErrorIs(t, <-errs, fencecache.ErrClosed)
		}

		_, err = r.GetOrLoad(t.Context(), "hot", echo)
		require.ErrorIs(t, err, fencecache.ErrClosed)
		_, err = r.GetOrLoadMany(t.Context(), []string{"hot"}, func(context.Context, []string) (map[string]string, error) { return nil, nil })
		require.ErrorIs(t, err, fencecache.ErrClosed)
		require.ErrorIs(t, r.Invalidate(t.Context(), "hot"), fencecache.ErrClosed)
		require.ErrorIs(t, r.InvalidateRegion(t.Context()), fencecache.ErrClosed)
		found, err := r.Adapter().Lookup(t.Context(), "hot")
		require.ErrorIs(t, errors.Join(err, found.Err), fencecache.ErrClosed)
		require.NoError(t, client.Close())
	})
}

func TestOpenLeavesNoGoroutineWhenRedisRefusesOrIsDown(t *testing.T) {
	server := testserver.New(t, testserver.Options{Engine: testserver.Miniredis, Password: "right"})
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	_, err := open(t, "redis://:wrong@"+server.Nodes()[0].Addr)
	require.Error(t, err)

	require.NoError(t, server.Nodes()[0].Kill(t.Context()))
	client := openClient(t, server.URL)
	r, err := fencecache.NewRegion(client, "product", textConfig{})
	require.NoError(t, err)
	got, err := r.Fetch(t.Context(), "key", echo)
	require.NoError(t, err)
	assert.Equal(t, fencecache.OutcomeBypassed, got.Outcome)
	require.NoError(t, client.Close())
}

func TestOpenRefusesAWrongPasswordWithoutShowingIt(t *testing.T) {
	onBothServers(t, testserver.Options{Password: "p@ss/word"}, func(t *testing.T, server *testserver.Deployment) {
		addr := server.Nodes()[0].Addr
		assert.True(t, openClient(t, "redis://:p%40ss%2Fword@"+addr).Stats().Nodes[0].Up)
		for _, login := range slices.Repeat([]string{":hunter2@", "app:hunter2@", ""}, 10) { // a pod dials several connections, in any order
			_, err := open(t, "redis://"+login+addr)
			require.Error(t, err, "login %q", login)
			assert.NotContains(t, fmt.Sprintf("%+v", err), "hunter2")
		}
	})
}

func TestAHotHitAllocatesNothing(t *testing.T) {
	type tenantKey struct {
		Tenant string
		ID     uuid.UUID
	}
	onBothServers(t, testserver.Options{}, func(t *testing.T, server *testserver.Deployment) {
		client := openClient(t, server.URL)
		assertNoAllocation(t, client, "present", nil)
		assertNoAllocation(t, client, "absent", sql.ErrNoRows)
		assertNoAllocation(t, client, tenantKey{"acme", uuid.New()}, nil)
		assertNoAllocation(t, client, time.Now(), nil)
	})
}

func assertNoAllocation[K comparable](t *testing.T, client *fencecache.Client, key K, loadErr error) {
	t.Helper()
	type row struct {
		Name  string
		Price int64
	}
	r, err := fencecache.NewRegion(client, fmt.Sprintf("%T", key), fencecache.RegionConfig[K, row]{NotFound: sql.ErrNoRows})
	require.NoError(t, err)
	ctx, load := t.Context(), func(context.Context, K) (row, error) { return row{Name: "kettle"}, loadErr }
	// The fence's renewals allocate, and so does a sync.Pool under the race
	// detector, now and then. An allocation of the hit itself is in every run.
	least := math.Inf(1)
	for try := 0; try < 200 && least > 0; try++ {
		readUntilLocal(t, r, key, load)
		least = min(least, testing.AllocsPerRun(1, func() {
			_, _ = r.GetOrLoad(ctx, key, load)
			_, _ = r.Fetch(ctx, key, load)
		}))
	}
	assert.Zero(t, least, key)
}
