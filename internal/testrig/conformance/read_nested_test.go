package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func oneSlot(c *fencecache.Config) { c.MaxConcurrentLoads = 1 }

// Nobody waits for the refresh, so on its caller's slot it would be a second source call.
func TestABackgroundRefreshBorrowsNoSlot(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, client := e.staleProduct(e.products(productConfig{})), e.pod(oneSlot)
		inner := region(t, client, "product", productConfig{BackgroundRefresh: true, BulkheadWait: 20 * time.Millisecond})
		resume := make(chan struct{})
		outer := fetchAsync(t.Context(), region(t, client, "outer", productConfig{}), 1, func(ctx context.Context, id int64) (product, error) {
			stale, err := inner.GetOrLoad(ctx, id, db.load)
			<-resume
			return stale, err
		})
		poll.Await(t, "the refresh is refused or runs", func() bool { return productStats(client).Refusals+db.loads.Load() > 0 })
		close(resume)
		mustGive(t, outer, 10000, fencecache.OutcomeLoaded)
		require.Zero(t, db.loads.Load())
	})
}

func TestABorrowerThatOutlivesItsLenderKeepsTheSlotTaken(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, client := pricedSource(), e.pod(oneSlot)
		r, hasty := region(t, client, "product", productConfig{}), region(t, client, "hasty", productConfig{BulkheadWait: 20 * time.Millisecond})
		borrower := db.slow()
		mustGive(t, fetchAsync(t.Context(), r, 2, func(ctx context.Context, _ int64) (product, error) {
			fetchAsync(ctx, r, 1, borrower.load)
			<-borrower.read
			return product{Price: 1}, nil
		}), 1, fencecache.OutcomeLoaded)

		_, err := hasty.Fetch(t.Context(), 1, db.load)
		require.ErrorIs(t, err, fencecache.ErrBulkheadFull)
		close(borrower.resume)
		mustGive(t, fetchAsync(t.Context(), r, 3, gives(product{Price: 3})), 3, fencecache.OutcomeLoaded)
	})
}

// Without Redis, a batch waits its turn behind the running loads of 1 and 2.
// The loader of 1 then asks for 2, and must not join the batch.
func TestANestedLoadDoesNotWaitBehindABypassedBatch(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(productConfig{}, func(c *fencecache.Config) { c.Mode = fencecache.ModeInvalidateOnly })
		db.commit(2, 20000)
		slow := db.slow()
		outer := fetchAsync(t.Context(), r, 1, func(ctx context.Context, id int64) (product, error) {
			_, _ = slow.load(ctx, id)
			return r.GetOrLoad(ctx, 2, db.load)
		})
		mustArrive(t, slow.read)
		second := holdRead(t, r, 2, db)

		calls, batch := make(chan []int64, 2), make(chan map[int64]product, 1)
		go func() {
			rows, _ := r.GetOrLoadMany(t.Context(), []int64{1, 2, 3}, func(ctx context.Context, ids []int64) (map[int64]product, error) {
				calls <- ids
				return pricedAt(5)(ctx, ids)
			})
			batch <- rows
		}()
		require.Equal(t, []int64{3}, mustArrive(t, calls), "the other two wait their turn")
		mustGive(t, second.finish(), 20000, fencecache.OutcomeBypassed)

		close(slow.resume)
		mustGive(t, outer, 20000, fencecache.OutcomeBypassed)
		require.Equal(t, map[int64]product{1: {ID: 1, Price: 5}, 2: {ID: 2, Price: 5}, 3: {ID: 3, Price: 5}}, mustArrive(t, batch))
	})
}

func TestALoaderLendsItsSlotToItsBatchWhileItWaitsForAnotherKey(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{MaxConcurrentLoads: 2, LoadTimeout: time.Hour})
		first, borrowed := holdRead(t, r, 1, pricedSource()), make(chan []int64, 1)
		outer := fetchAsync(t.Context(), r, 3, func(ctx context.Context, _ int64) (product, error) {
			rows, err := r.GetOrLoadMany(ctx, []int64{1, 2}, func(ctx context.Context, ids []int64) (map[int64]product, error) {
				borrowed <- ids
				return pricedAt(5)(ctx, ids)
			})
			return product{Price: rows[1].Price + rows[2].Price}, err
		})
		require.Equal(t, []int64{2}, mustArrive(t, borrowed))
		first.finish()
		mustGive(t, outer, 10005, fencecache.OutcomeLoaded)
	})
}

func TestANestedReadWaitsForALeaseForHalfOfItsOwnTime(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, patient := pricedSource(), productConfig{LoadTimeout: time.Hour}
		r := e.products(patient)
		holdRead(t, e.products(patient), 1, db)
		mustGive(t, fetchAsync(t.Context(), r, 2, func(ctx context.Context, _ int64) (product, error) {
			ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
			defer cancel()
			return r.GetOrLoad(ctx, 1, db.load)
		}), 10000, fencecache.OutcomeLoaded)
	})
}
