package conformance

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func TestMaxKeysInFlight(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(productConfig{MaxKeysInFlight: 2})
		first := holdRead(t, r, 2, db)
		holdRead(t, r, 3, db)
		_, err := r.Fetch(t.Context(), 1, db.load)
		require.ErrorIs(t, err, fencecache.ErrTooManyKeys)
		mustArrive(t, first.finish())
		require.True(t, fetch(t, r, 1, db).Stored)
	})
}

// After a run of misses a lookup claims the lease at once, before any limit has had its say.
func TestARefusalDuringAColdStartLeavesNoLease(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(productConfig{MaxKeysInFlight: 20})
		for id := range int64(20) {
			holdRead(t, r, 100+id, db)
		}
		_, err := r.Fetch(t.Context(), 1, db.load)
		require.ErrorIs(t, err, fencecache.ErrTooManyKeys)
		require.Empty(t, e.productEntry(1).envelope().Owner)
	})
}

func TestMaxWaitersPerKey(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{MaxWaitersPerKey: 4})
		load := holdRead(t, r, 1, pricedSource())
		joined := addWaiters(t, r, 3)
		load.finish()
		for range 3 {
			require.True(t, mustGive(t, joined, 10000, fencecache.OutcomeLoaded).Stored)
		}
	})
}

func TestWaitTimeoutLeavesTheLoadRunning(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(productConfig{WaitTimeout: 20 * time.Millisecond, MaxWaitersPerKey: 1})
		load := holdRead(t, r, 1, db)
		require.ErrorIs(t, mustArrive(t, load.answer).err, fencecache.ErrWaitTimeout)
		_, err := r.Fetch(t.Context(), 1, db.load)
		require.ErrorIs(t, err, fencecache.ErrWaitTimeout, "the caller who left no longer counts as a waiter")

		load.finish()
		mustGive(t, fetchAsync(t.Context(), e.products(productConfig{}), 1, db.load), 10000, fencecache.OutcomeHit)
		require.EqualValues(t, 1, db.loads.Load())
	})
}

func TestBulkheadsOfTheRegionAndOfTheClient(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, client := pricedSource(), e.pod(func(c *fencecache.Config) { c.MaxConcurrentLoads = 2 })
		cfg := productConfig{MaxConcurrentLoads: 1, BulkheadWait: 20 * time.Millisecond}
		r, second, third := region(t, client, "product", cfg), region(t, client, "second", cfg), region(t, client, "third", cfg)

		load := holdRead(t, r, 2, db)
		_, err := r.Fetch(t.Context(), 1, db.load)
		require.ErrorIs(t, err, fencecache.ErrBulkheadFull)
		require.Empty(t, e.productEntry(1).envelope().Owner)

		holdRead(t, second, 2, db)
		_, err = third.Fetch(t.Context(), 1, db.load)
		require.ErrorIs(t, err, fencecache.ErrBulkheadFull)
		require.EqualValues(t, 2, db.loads.Load())

		mustArrive(t, load.finish())
		require.True(t, fetch(t, third, 1, db).Stored)
		require.True(t, fetch(t, r, 1, db).Stored)
	})
}

func TestLoadTimeout(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{LoadTimeout: 20 * time.Millisecond, WaitTimeout: poll.Patience})
		_, err := r.Fetch(t.Context(), 1, newSource().slow().load)
		require.ErrorIs(t, err, fencecache.ErrLoadTimeout)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

// readAtOnce makes n reads on n goroutines, and requires each to get the product of its key.
func readAtOnce(t *testing.T, r *products, n int, key func(int) int64, load func(context.Context, int64) (product, error)) {
	t.Helper()
	errs := make([]error, n)
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() {
			var got product
			if got, errs[i] = r.GetOrLoad(t.Context(), key(i), load); errs[i] == nil && got.ID != key(i) {
				errs[i] = errors.New("another key's value")
			}
		})
	}
	callers.Wait()
	for _, err := range errs {
		require.NoError(t, err)
	}
}

// The subject of this test and the next is the default limits. With the race detector, starting their goroutines
// takes longer than the default CommandTimeout, and reads that queue for so long go to the source.
func TestDefaultsTakeTenThousandCallersOfOneKey(t *testing.T) {
	serially(t, []string{"miniredis", "redis7-standalone"}, func(t *testing.T, e *env) {
		const callers = 10_000
		db, r := pricedSource(), e.products(productConfig{}, longTimeout)
		var started sync.WaitGroup
		started.Add(callers)
		arrive := make([]sync.Once, callers)
		readAtOnce(t, r, callers, func(i int) int64 { arrive[i].Do(started.Done); return 1 },
			func(ctx context.Context, id int64) (product, error) {
				started.Wait()
				time.Sleep(200 * time.Millisecond) // a slow source, so that the callers pile up
				return db.load(ctx, id)
			})
		require.EqualValues(t, 1, db.loads.Load())
	})
}

// Miniredis builds an interpreter for each script call, and would take many seconds.
func TestDefaultsTakeAColdStart(t *testing.T) {
	serially(t, []string{"redis7-standalone", "valkey8-cluster"}, func(t *testing.T, e *env) {
		const count = 3000
		client := e.pod(longTimeout)
		readAtOnce(t, region(t, client, "product", productConfig{}), count, func(i int) int64 { return int64(i) },
			func(_ context.Context, id int64) (product, error) {
				time.Sleep(20 * time.Millisecond)
				return product{ID: id}, nil
			})
		stats := productStats(client)
		require.Zero(t, stats.Refusals)
		require.EqualValues(t, count, stats.Loads)
		require.EqualValues(t, count, stats.Fills[fencecache.FillStored])
	})
}
