package conformance

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// laggingReplica is as late as it may be: it has the new row only for a load that is told that the lag has passed.
type laggingReplica struct {
	old, row product
	absent   bool // before the write
	caughtUp atomic.Pointer[time.Time]
}

func (r *laggingReplica) load(ctx context.Context, _ int64) (product, error) {
	switch {
	case !fencecache.SourceMayLag(ctx):
		r.caughtUp.CompareAndSwap(nil, new(time.Now()))
		return r.row, nil
	case r.absent:
		return product{}, fencecache.ErrNotFound
	}
	return r.old, nil
}

func TestFillWithinSourceLagEndsWithTheWindow(t *testing.T) {
	const lag = 150 * time.Millisecond
	cfg := productConfig{Tags: tagged.Tags, SourceLag: lag, SoftTTL: time.Hour, NegativeTTL: time.Hour}
	onSome(t, []string{"miniredis", "redis8-cluster"}, func(t *testing.T, e *env) {
		reader, writer := e.products(cfg), e.products(productConfig{})
		var row product
		for _, absent := range []bool{false, true} {
			for name, invalidate := range invalidations {
				replica := &laggingReplica{old: row, row: product{Price: row.Price + 1}, absent: absent}
				row = replica.row
				committed := time.Now()
				require.NoError(t, invalidate(t.Context(), writer))
				poll.Await(t, "the lagging fill is gone", func() bool {
					got, err := reader.GetOrLoad(t.Context(), 1, replica.load)
					require.True(t, err == nil || errors.Is(err, fencecache.ErrNotFound), err)
					return got == row
				})
				require.Greater(t, replica.caughtUp.Load().Sub(committed), lag-5*time.Millisecond, name)
				require.Equal(t, fencecache.OutcomeHit, fetchWith(t, reader, 1, replica.load).Outcome, name)
			}
		}
	})
}

func TestColdMissUnderSourceLagCostsOneMoreLoad(t *testing.T) {
	const lag = 200 * time.Millisecond
	onTwo(t, func(t *testing.T, e *env) {
		pod := newGatedPod(e, productConfig{SourceLag: lag, SoftTTL: time.Hour})
		replica := &laggingReplica{old: product{Price: 1}, row: product{Price: 2}}
		require.Equal(t, replica.old, fetchWith(t, pod.products, 1, replica.load).Value)

		// Nobody reads as the window ends, and the entry must still remember it.
		time.Sleep(2 * lag)
		require.Equal(t, replica.row, fetchWith(t, pod.products, 1, replica.load).Value)
		for _, key := range e.keysMatching(entryMark + "*") {
			require.Greater(t, key.ttl(), 8*time.Hour, "the full hard TTL, less jitter")
		}
		time.Sleep(2 * lag)
		require.Equal(t, fencecache.OutcomeHit, fetchWith(t, pod.products, 1, replica.load).Outcome)
		require.EqualValues(t, 2, pod.stats().Loads)
	})
}

func TestLoadThatOutlastsTheLagWindowIsNotKept(t *testing.T) {
	const lag = 50 * time.Millisecond
	onTwo(t, func(t *testing.T, e *env) {
		pod := e.products(productConfig{SourceLag: lag})
		replica := &laggingReplica{old: product{Price: 1}, row: product{Price: 2}}
		fetchWith(t, pod, 1, func(ctx context.Context, id int64) (product, error) {
			defer time.Sleep(2 * lag)
			return replica.load(ctx, id)
		})
		require.Equal(t, replica.row, fetchWith(t, pod, 1, replica.load).Value)
	})
}

func TestSourceMayLagWhereNothingIsKnown(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		replica := &laggingReplica{old: product{Price: 1}, row: product{Price: 2}}
		require.Equal(t, replica.row, fetchWith(t, e.products(productConfig{}), 2, replica.load).Value, "never without SourceLag")
		require.False(t, fencecache.SourceMayLag(t.Context()))

		pod := newGatedPod(e, productConfig{SourceLag: time.Millisecond})
		pod.isolate()
		require.Equal(t, replica.old, fetchWith(t, pod.products, 1, replica.load).Value, "always while Redis is away")
	})
}
