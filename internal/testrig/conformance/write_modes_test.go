package conformance

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testlog"
)

func TestModesSwitchAtRunTime(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		db, other := newSource(), e.products(productConfig{})
		pod := newGatedPod(e, productConfig{}, func(c *fencecache.Config) { c.Mode = fencecache.ModeInvalidateOnly })
		db.commit(1, 10000)
		require.Equal(t, fencecache.OutcomeBypassed, fetch(t, pod.products, 1, db).Outcome)
		require.Empty(t, e.keysMatching(""))

		require.NoError(t, pod.client.SetMode(fencecache.ModeShadow))
		require.True(t, fetch(t, pod.products, 1, db).Stored)
		for _, mode := range []fencecache.Mode{fencecache.ModeShadow, fencecache.ModeInvalidateOnly} {
			require.NoError(t, pod.client.SetMode(fencecache.ModeOn))
			warm(t, pod.products, 1, db)
			warm(t, other, 1, db)
			require.NoError(t, pod.client.SetMode(mode))
			require.Equal(t, mode, pod.client.Mode())

			row := db.commit(1, 11000+int64(mode))
			require.Equal(t, row, fetch(t, pod.products, 1, db).Value, "%v gives the source's answer", mode)
			require.Equal(t, map[int64]int{7: 2}, countPrices(t, pod.products, []int64{1, 2 + int64(mode)}, 7), mode)
			require.NoError(t, pod.Invalidate(t.Context(), 1))
			require.Equal(t, row, fetch(t, other, 1, db).Value, "%v still invalidates", mode)
			require.NoError(t, pod.client.SetMode(fencecache.ModeOn))
			require.Equal(t, row, fetch(t, pod.products, 1, db).Value)
		}
		require.ErrorContains(t, pod.client.SetMode(7), "invalidate-only")
		require.Equal(t, fencecache.ModeOn, pod.client.Mode())
	})
}

func TestModeReadsAsPeopleTypeIt(t *testing.T) {
	t.Parallel()
	for want, text := range map[fencecache.Mode]string{
		fencecache.ModeOn: "on", fencecache.ModeShadow: " Shadow\r\n", fencecache.ModeInvalidateOnly: "INVALIDATE_ONLY",
	} {
		mode := fencecache.Mode(9)
		require.NoError(t, mode.UnmarshalText([]byte(text)))
		require.Equal(t, want, mode)
	}
	require.ErrorContains(t, new(fencecache.Mode).UnmarshalText([]byte("off")), "on, shadow, invalidate-only")
}

func TestShadowChecksCountAForgottenInvalidation(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		for mode, rate := range map[fencecache.Mode]float64{fencecache.ModeOn: 1, fencecache.ModeShadow: 0} {
			log := testlog.New(t)
			pod := newGatedPod(e, productConfig{ShadowRate: rate, ShadowGrace: 10 * time.Millisecond}, logTo(log))
			require.NoError(t, pod.client.SetMode(mode))
			require.NoError(t, pod.InvalidateRegion(t.Context()))
			db, empty := newSource(), newSource()
			db.commit(1, 10000)
			db.commit(2, 10000)
			for id := range int64(3) {
				_, _ = pod.GetOrLoad(t.Context(), id+1, db.load)
			}

			db.commit(1, 12000)
			db.commit(3, 12000)
			_, _ = pod.GetOrLoad(t.Context(), 1, db.load)
			_, _ = pod.GetOrLoad(t.Context(), 2, empty.load)
			_, _ = pod.GetOrLoad(t.Context(), 3, db.load)
			poll.Await(t, "the update, the delete and the insert are counted", func() bool { return pod.stats().ShadowMismatches == 3 })
			require.EqualValues(t, 3, pod.stats().ShadowChecks)
			poll.Await(t, "it is logged", func() bool { return log.String() != "" })
			require.Contains(t, log.String(), "differs from the source")
		}
	})
}

func TestShadowChecksIgnoreRacingWritesAndEqualValues(t *testing.T) {
	cfg := productConfig{Tags: tagged.Tags, ShadowRate: 1, ShadowGrace: 20 * time.Millisecond}
	onOne(t, func(t *testing.T, e *env) {
		db, pod, writer := newSource(), newGatedPod(e, cfg), e.products(tagged)
		db.commit(1, 10000)
		for _, invalidate := range invalidations {
			require.NoError(t, writer.Invalidate(t.Context(), 1))
			fetch(t, writer, 1, db)
			var raced sync.WaitGroup
			raced.Add(1)
			fetchWith(t, pod.products, 1, func(ctx context.Context, _ int64) (product, error) {
				defer raced.Done()
				row := db.commit(1, 12000)
				assert.NoError(t, invalidate(ctx, writer))
				return row, nil
			})
			raced.Wait()
			time.Sleep(2 * cfg.ShadowGrace) // or the next round's invalidation would excuse this one
		}
		fetch(t, writer, 1, db)
		fetch(t, pod.products, 1, db)
		time.Sleep(5 * cfg.ShadowGrace)
		require.EqualValues(t, len(invalidations)+1, pod.stats().ShadowChecks)
		require.Zero(t, pod.stats().ShadowMismatches)
	})
}
