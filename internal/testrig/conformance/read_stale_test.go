package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func TestOneCallerRefreshesAndTheOthersGetTheStaleValue(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		r, other := e.products(productConfig{}), e.products(productConfig{})
		db := e.staleProduct(r)
		refresh := holdRead(t, r, 1, db)
		for range 3 {
			mustGive(t, fetchAsync(t.Context(), r, 1, db.load), 10000, fencecache.OutcomeRefreshDeferred)
			mustGive(t, fetchAsync(t.Context(), other, 1, db.load), 10000, fencecache.OutcomeRefreshDeferred)
		}
		got := mustGive(t, refresh.finish(), 12000, fencecache.OutcomeRefreshed)
		require.True(t, got.Stored)
		require.Equal(t, fencecache.TierSource, got.Tier)

		for _, pod := range []*products{r, other} {
			poll.Await(t, "the refresh is seen", func() bool { return fetch(t, pod, 1, db).Value.Price == 12000 })
		}
		require.EqualValues(t, 1, db.loads.Load())
	})
}

func TestBackgroundRefreshOutlivesItsCaller(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{BackgroundRefresh: true})
		db := e.staleProduct(r)
		slow := db.slow()
		ctx, cancel := context.WithCancel(t.Context())
		mustGive(t, fetchAsync(ctx, r, 1, slow.load), 10000, fencecache.OutcomeRefreshDeferred)
		cancel()
		mustArrive(t, slow.read)
		close(slow.resume)
		poll.Await(t, "the refresh is seen", func() bool { return fetch(t, r, 1, db).Value.Price == 12000 })
		require.EqualValues(t, 1, db.loads.Load())
	})
}

func TestABackgroundRefreshThatPanicsIsTriedAgain(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{BackgroundRefresh: true})
		db, called := e.staleProduct(r), make(chan struct{})
		mustGive(t, fetchAsync(t.Context(), r, 1, func(context.Context, int64) (product, error) {
			close(called)
			panic("behind the caller")
		}), 10000, fencecache.OutcomeRefreshDeferred)
		mustArrive(t, called)
		poll.Await(t, "a later refresh is seen", func() bool { return fetch(t, r, 1, db).Value.Price == 12000 })
	})
}

func TestWhichFailuresGiveTheStaleValue(t *testing.T) {
	permanent := func(context.Context, int64) (product, error) {
		return product{}, fmt.Errorf("loading: %w", fencecache.Permanent(errSourceFailed))
	}
	panics := func(context.Context, int64) (product, error) { panic("boom") }
	onThree(t, func(t *testing.T, e *env) {
		client := e.pod()
		for name, c := range map[string]struct {
			cfg  productConfig
			load func(context.Context, int64) (product, error)
			want error
		}{
			"transient":     {load: failingLoad},
			"with no lease": {cfg: productConfig{DisableLease: true}, load: failingLoad},
			"a panic":       {load: panics},
			"a deadline":    {cfg: productConfig{LoadTimeout: 20 * time.Millisecond, WaitTimeout: poll.Patience}, load: newSource().slow().load},
			"permanent":     {load: permanent, want: errSourceFailed},
			"switched off":  {cfg: productConfig{DisableStaleFallback: true}, load: failingLoad, want: errSourceFailed},
			"row deleted":   {load: newSource().load, want: fencecache.ErrNotFound},
		} {
			e.staleProduct(region(t, client, "product", productConfig{}))
			got, err := region(t, client, "product", c.cfg).Fetch(t.Context(), 1, c.load)
			require.ErrorIs(t, err, c.want, name)
			if c.want == nil {
				require.Equal(t, int64(10000), got.Value.Price, name)
				require.Equal(t, fencecache.OutcomeStaleFallback, got.Outcome, name)
			} else {
				require.Zero(t, got.Value, name)
			}
		}
	})
}

func TestALimitGivesTheStaleValueAndFreesTheLease(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{MaxKeysInFlight: 1})
		db := e.staleProduct(r)
		other := holdRead(t, r, 2, db)
		mustGive(t, fetchAsync(t.Context(), r, 1, db.load), 10000, fencecache.OutcomeStaleFallback)
		require.Empty(t, e.productEntry(1).envelope().Owner)
		mustArrive(t, other.finish())
		mustGive(t, fetchAsync(t.Context(), r, 1, db.load), 12000, fencecache.OutcomeRefreshed)
	})
}

func TestWithoutTheLeaseEveryPodRefreshes(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		one, other := e.products(productConfig{DisableLease: true}), e.products(productConfig{DisableLease: true})
		db := e.staleProduct(one)
		first, second := holdRead(t, one, 1, db), holdRead(t, other, 1, db)
		mustGive(t, fetchAsync(t.Context(), one, 1, db.load), 10000, fencecache.OutcomeRefreshDeferred)
		require.True(t, mustGive(t, first.finish(), 12000, fencecache.OutcomeRefreshed).Stored)
		require.Equal(t, fencecache.FillSuperseded, mustGive(t, second.finish(), 12000, fencecache.OutcomeRefreshed).Fill)
	})
}

func TestDontCacheDropsTheStaleValue(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{})
		db := e.staleProduct(r)
		got := mustGive(t, fetchAsync(t.Context(), r, 1, loadWithTTL(db, 0)), 12000, fencecache.OutcomeRefreshed)
		require.Equal(t, fencecache.FillDeclined, got.Fill)
		_, err := r.Fetch(t.Context(), 1, failingLoad)
		require.ErrorIs(t, err, errSourceFailed)
	})
}

func TestAPermanentErrorInTheBackgroundEndsTheStaleValue(t *testing.T) {
	denied := func(ctx context.Context, id int64) (product, error) {
		row, err := failingLoad(ctx, id)
		return row, fencecache.Permanent(err)
	}
	onThree(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{BackgroundRefresh: true})
		db := e.staleProduct(r)
		poll.Await(t, "a caller gets the error", func() bool {
			_, err := r.Fetch(t.Context(), 1, denied)
			require.NotErrorIs(t, err, fencecache.ErrNotFound)
			return errors.Is(err, errSourceFailed)
		})
		mustGive(t, fetchAsync(t.Context(), r, 1, db.load), 12000, fencecache.OutcomeLoaded)
	})
}
