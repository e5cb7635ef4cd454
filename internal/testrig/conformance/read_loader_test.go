package conformance

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func TestTheFirstCallerCancelsAndTheOthersGetTheValue(t *testing.T) {
	type requestID struct{}
	onThree(t, func(t *testing.T, e *env) {
		r, slow := e.products(productConfig{MaxWaitersPerKey: 3}), pricedSource().slow()
		ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), requestID{}, "first"), time.Hour)
		given := make(chan context.Context, 1)
		first := fetchAsync(ctx, r, 1, func(ctx context.Context, id int64) (product, error) {
			given <- ctx
			return slow.load(ctx, id)
		})
		loading := mustArrive(t, given)
		others := addWaiters(t, r, 2)
		cancel()
		require.ErrorIs(t, mustArrive(t, first).err, context.Canceled)

		require.Equal(t, "first", loading.Value(requestID{}))
		require.NoError(t, context.Cause(loading))
		deadline, bounded := loading.Deadline()
		require.True(t, bounded)
		require.LessOrEqual(t, time.Until(deadline), 10*time.Second)

		close(slow.resume)
		for range 2 {
			require.True(t, mustGive(t, others, 10000, fencecache.OutcomeLoaded).Stored)
		}
	})
}

func TestAFailedLoadFreesItsLeaseFlightAndSlot(t *testing.T) {
	fails, panics := func() error { return errSourceFailed }, func() error { panic("boom") }
	exits := func() error { runtime.Goexit(); return nil }
	onThree(t, func(t *testing.T, e *env) {
		client := e.pod(func(c *fencecache.Config) { c.MaxConcurrentLoads = 1 })
		for name, c := range map[string]struct {
			loader   func() error
			revision func(product) int64
			want     string
		}{
			"the loader fails":  {loader: fails, want: errSourceFailed.Error()},
			"the loader panics": {loader: panics, want: "panic: boom"},
			"the loader exits":  {loader: exits, want: "Goexit"},
			"Revision panics":   {revision: func(p product) int64 { return 1 / (p.Price + 1) }, want: "divide by zero"},
		} {
			r := region(t, client, "product", productConfig{
				Revision: c.revision, MaxConcurrentLoads: 1, MaxKeysInFlight: 1, MaxWaitersPerKey: 2,
			})
			require.NoError(t, r.Invalidate(t.Context(), 1))
			slow := pricedSource().slow()
			first := fetchAsync(t.Context(), r, 1, func(ctx context.Context, id int64) (product, error) {
				_, _ = slow.load(ctx, id)
				if c.loader != nil {
					return product{Price: 1}, c.loader()
				}
				return product{Price: -1}, nil
			})
			mustArrive(t, slow.read)
			second := addWaiters(t, r, 1)
			close(slow.resume)
			for _, got := range []fetched{mustArrive(t, first), mustArrive(t, second)} {
				require.ErrorContains(t, got.err, c.want, name)
				require.Zero(t, got.Value, name)
				require.Equal(t, fencecache.OutcomeFailed, got.Outcome, name)
			}
			require.Empty(t, e.productEntry(1).envelope().Owner, name)
			require.True(t, mustGive(t, fetchAsync(t.Context(), r, 1, pricedSource().load), 10000, fencecache.OutcomeLoaded).Stored, name)
		}
	})
}

func TestAPanicComesBackWithItsValueAndStack(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		_, err := e.products(productConfig{}).Fetch(t.Context(), 1, func(context.Context, int64) (product, error) { panic(fencecache.ErrNotFound) })
		var panicked *fencecache.PanicError
		require.ErrorAs(t, err, &panicked)
		require.Equal(t, fencecache.ErrNotFound, panicked.Value)
		require.Contains(t, string(panicked.Stack), "read_loader_test.go")
		require.NotErrorIs(t, err, fencecache.ErrNotFound)
	})
}

func TestALoaderThatIgnoresItsDeadlineFreesTheKeyButNotItsSlot(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		client := e.pod()
		r := region(t, client, "product", productConfig{
			LoadTimeout: 30 * time.Millisecond, WaitTimeout: poll.Patience, MaxConcurrentLoads: 2,
		})
		var calls atomic.Int64
		stuck := make(chan struct{})
		deaf := func(context.Context, int64) (product, error) {
			calls.Add(1)
			<-stuck
			return product{Price: 1}, nil
		}
		for _, want := range []error{fencecache.ErrLoadTimeout, fencecache.ErrLoadTimeout, fencecache.ErrBulkheadFull, fencecache.ErrBulkheadFull} {
			require.ErrorIs(t, mustArrive(t, fetchAsync(t.Context(), r, 1, deaf)).err, want)
			require.Empty(t, e.productEntry(1).envelope().Owner)
		}
		close(stuck)
		poll.Await(t, "the loaders have returned", func() bool { return productStats(client).Loading == 0 })
		require.EqualValues(t, 2, calls.Load())
		mustGive(t, fetchAsync(t.Context(), e.products(productConfig{}), 1, pricedSource().load), 10000, fencecache.OutcomeLoaded)
	})
}

func TestALoaderThatAsksForItsOwnKeyGetsAnError(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		client, cfg := e.pod(), productConfig{LoadTimeout: time.Hour}
		r, other := region(t, client, "product", cfg), region(t, client, "other", cfg)
		through := func(via *products, id int64) func(context.Context, int64) (product, error) {
			return func(ctx context.Context, _ int64) (product, error) {
				return via.GetOrLoad(ctx, id, func(ctx context.Context, _ int64) (product, error) { return r.GetOrLoad(ctx, 1, failingLoad) })
			}
		}
		for _, load := range []func(context.Context, int64) (product, error){through(r, 1), through(r, 2), through(other, 1)} {
			require.ErrorIs(t, mustArrive(t, fetchAsync(t.Context(), r, 1, load)).err, fencecache.ErrRecursiveLoad)
		}
		require.True(t, fetch(t, r, 1, pricedSource()).Stored)
	})
}

func TestNestedLoadsPassAFullBulkhead(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, client := pricedSource(), e.pod(func(c *fencecache.Config) { c.MaxConcurrentLoads = 1 })
		cfg := productConfig{MaxConcurrentLoads: 1}
		regions := []*products{region(t, client, "product", cfg), region(t, client, "other", cfg)}
		var descend func(context.Context, int64) (product, error)
		descend = func(ctx context.Context, id int64) (product, error) {
			if id == 1 {
				return db.load(ctx, id)
			}
			return regions[id/2%2].GetOrLoad(ctx, id-1, descend)
		}
		require.True(t, mustGive(t, fetchAsync(t.Context(), regions[0], 6, descend), 10000, fencecache.OutcomeLoaded).Stored)
	})
}

// The loader of 2 holds the only slot and needs 1, whose load already queues for that slot.
func TestANestedLoadJoinsAKeyThatQueuesForItsSlot(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, client := pricedSource(), e.pod()
		r := region(t, client, "product", productConfig{MaxConcurrentLoads: 1, BulkheadWait: 5 * time.Second})
		slow := db.slow()
		child := fetchAsync(t.Context(), r, 2, func(ctx context.Context, id int64) (product, error) {
			_, _ = slow.load(ctx, id)
			return r.GetOrLoad(ctx, 1, db.load)
		})
		mustArrive(t, slow.read)
		parent := fetchAsync(t.Context(), r, 1, db.load)
		poll.Await(t, "both keys are claimed", func() bool { return productStats(client).LeasesClaimed == 2 })
		close(slow.resume)

		mustGive(t, child, 10000, fencecache.OutcomeLoaded)
		require.NoError(t, mustArrive(t, parent).err)
	})
}
