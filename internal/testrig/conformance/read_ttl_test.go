package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

// mustLast checks the Redis TTL of a key that was written after began.
func mustLast(t *testing.T, key redisKey, want time.Duration, began time.Time) {
	t.Helper()
	const rounding = 20 * time.Millisecond
	left := key.ttl()
	require.LessOrEqual(t, left, want)
	require.GreaterOrEqual(t, left, want-time.Since(began)-rounding)
}

func loadWithTTL(db *source, ttl time.Duration) func(context.Context, int64) (product, error) {
	return func(ctx context.Context, id int64) (product, error) {
		fencecache.SetTTL(ctx, ttl)
		return db.load(ctx, id)
	}
}

func TestRedisTTLIsTheHardOrNegativeTTL(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		client, db := e.pod(), pricedSource()
		for _, c := range []struct {
			cfg                  productConfig
			soft, hard, negative time.Duration
		}{
			{productConfig{}, 30 * time.Second, 5 * time.Minute, 10 * time.Second},
			{productConfig{SoftTTL: time.Hour}, time.Hour, 10 * time.Hour, 10 * time.Second},
			{productConfig{HardTTL: 8 * time.Second}, 800 * time.Millisecond, 8 * time.Second, 8 * time.Second},
			{productConfig{SoftTTL: time.Minute, HardTTL: time.Minute, NegativeTTL: time.Hour}, time.Minute, time.Minute, time.Hour},
			{productConfig{SoftTTL: 87600 * time.Hour}, 87600 * time.Hour, 87600 * time.Hour, 10 * time.Second},
		} {
			c.cfg.DisableJitter = true
			r := region(t, client, "product", c.cfg)
			require.NoError(t, r.Invalidate(t.Context(), 1, 2))
			began := time.Now()
			require.True(t, fetch(t, r, 1, db).Stored)
			_, err := r.Fetch(t.Context(), 2, db.load)
			require.ErrorIs(t, err, fencecache.ErrNotFound)

			mustLast(t, e.productEntry(1), c.hard, began)
			mustLast(t, e.productEntry(2), c.negative, began)
			stored := e.productEntry(1).envelope()
			require.Equal(t, (c.hard - c.soft).Milliseconds(), stored.Hard-stored.Soft)
			for id := range int64(2) {
				own := e.keysOfProduct(id + 1)
				require.GreaterOrEqual(t, own[1].ttl(), own[0].ttl(), "a generation outlasts its entries")
			}
		}
	})
}

func TestJitterOnlyShortens(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, r := newSource(), e.products(productConfig{SoftTTL: time.Hour, HardTTL: 11 * time.Hour})
		stalePeriods := map[int64]bool{}
		for id := range int64(30) {
			db.commit(id, 1)
			fetch(t, r, id, db)
			require.LessOrEqual(t, e.productEntry(id).ttl(), 11*time.Hour)
			stored := e.productEntry(id).envelope()
			require.InDelta(t, 9.5*3600_000, stored.Hard-stored.Soft, 0.5*3600_000+1)
			stalePeriods[stored.Hard-stored.Soft] = true
		}
		require.Greater(t, len(stalePeriods), 20)
	})
}

func TestLoaderChoosesItsTTL(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(productConfig{DisableJitter: true})
		for _, ttl := range []time.Duration{20 * time.Second, 48 * time.Hour} {
			require.NoError(t, r.Invalidate(t.Context(), 1, 2))
			for _, id := range []int64{1, 2} { // a value, and an absence
				began, own := time.Now(), e.keysOfProduct(id)
				require.True(t, mustArrive(t, fetchAsync(t.Context(), r, id, loadWithTTL(db, ttl))).Stored)
				mustLast(t, own[0], ttl, began)
				require.GreaterOrEqual(t, own[1].ttl(), own[0].ttl())
				stored := own[0].envelope()
				require.Equal(t, stored.Hard, stored.Soft)
			}
		}
	})
}

func TestANestedLoadersTTLIsItsOwn(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(productConfig{})
		outer := fetchAsync(t.Context(), r, 2, func(ctx context.Context, _ int64) (product, error) {
			return r.GetOrLoad(ctx, 1, loadWithTTL(db, time.Hour))
		})
		require.True(t, mustGive(t, outer, 10000, fencecache.OutcomeLoaded).Stored)
		require.Greater(t, e.productEntry(1).ttl(), 30*time.Minute)
		require.LessOrEqual(t, e.productEntry(2).ttl(), 5*time.Minute)
	})
}

func TestLocalCopiesExpireWithTheirEntries(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		const ttl = 150 * time.Millisecond
		db, r := pricedSource(), e.products(productConfig{SoftTTL: ttl, HardTTL: time.Hour, NegativeTTL: ttl})
		db.commit(3, 10000)
		for range 4 {
			fetch(t, r, 1, db)
			mustArrive(t, fetchAsync(t.Context(), r, 2, db.load))
			mustArrive(t, fetchAsync(t.Context(), r, 3, loadWithTTL(db, ttl)))
		}
		db.commit(1, 12000)
		db.commit(2, 12000)
		time.Sleep(ttl + 2*time.Millisecond)

		mustGive(t, fetchAsync(t.Context(), r, 1, db.load), 12000, fencecache.OutcomeRefreshed)
		mustGive(t, fetchAsync(t.Context(), r, 2, db.load), 12000, fencecache.OutcomeLoaded)
		require.ErrorIs(t, mustArrive(t, fetchAsync(t.Context(), r, 3, failingLoad)).err, errSourceFailed)
	})
}

func TestFailuresNeverExtendTheHardTTL(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		// The claim of a lease keeps the key for longer than this hard TTL.
		r, entry := e.products(productConfig{HardTTL: time.Minute, LoadTimeout: time.Hour}), e.productEntry(1)
		e.staleProduct(r)
		before := entry.envelope()
		for range 10 {
			mustGive(t, fetchAsync(t.Context(), r, 1, failingLoad), 10000, fencecache.OutcomeStaleFallback)
		}
		require.Equal(t, before.Token+before.Body, entry.envelope().Token+entry.envelope().Body)
		require.LessOrEqual(t, entry.ttl(), time.Minute)

		entry.makeExpired()
		_, err := r.Fetch(t.Context(), 1, failingLoad)
		require.ErrorIs(t, err, errSourceFailed)
	})
}
