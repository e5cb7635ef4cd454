package conformance

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// offerRevision tries to fill product 1 with a revision, with no retries.
func offerRevision(t *testing.T, r *products, revision int64) fencecache.FillOutcome {
	t.Helper()
	found, err := r.Adapter().Lookup(t.Context(), 1)
	require.NoError(t, err)
	outcome, err := r.Adapter().Record(t.Context(), found.Token, product{Revision: revision}, adapter.OnlyIfObserved)
	require.NoError(t, err)
	return outcome
}

func TestFloorSurvivesInvalidations(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		pod := e.products(revised)
		floor := int64(10)
		for name, invalidate := range invalidations {
			floor += 10
			require.NoError(t, pod.InvalidateBefore(t.Context(), 1, floor))
			require.NoError(t, invalidate(t.Context(), pod))
			require.Equal(t, fencecache.FillBelowFloor, offerRevision(t, pod, floor-1), name)

			require.Equal(t, fencecache.FillStored, offerRevision(t, pod, floor+5), name)
			require.NoError(t, invalidate(t.Context(), pod))
			require.Equal(t, fencecache.FillBelowFloor, offerRevision(t, pod, floor+4), "%s: a stored value is a floor too", name)
		}
	})
}

func TestLoadBelowFloorIsRetriedAndThenFails(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		pod := newGatedPod(e, revised)
		require.NoError(t, pod.client.Invalidate(t.Context(), fencecache.BeforeTarget("product", "1", 7)))
		_, err := pod.GetOrLoad(t.Context(), 1, gives(product{Revision: 6}))
		var below *fencecache.BelowFloorError
		require.ErrorAs(t, err, &below)
		require.Equal(t, fencecache.BelowFloorError{Revision: 6, Floor: 7}, *below)
		require.EqualValues(t, 5, pod.stats().Loads)

		got := fetchWith(t, pod.products, 1, catchesUp(product{Revision: 6}, product{Revision: 7}))
		require.EqualValues(t, 7, got.Value.Revision)
		require.True(t, got.Stored)
	})
}

func TestFloorSetDuringLoadKeepsTheOldValueFromTheCaller(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, reader, writer := newSource(), e.products(revised), e.products(revised)
		db.commit(1, 10000)
		late := holdRead(t, reader, 1, db)
		row := db.commit(1, 12000)
		require.NoError(t, writer.InvalidateBefore(t.Context(), 1, row.Revision))
		got := mustArrive(t, late.finish())
		require.NoError(t, got.err)
		require.Equal(t, row, got.Value)
	})
}

func TestLoaderSeesEachKeysFloor(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		pod := e.products(revised)
		require.NoError(t, pod.InvalidateBefore(t.Context(), 1, -7))
		require.NoError(t, pod.InvalidateBefore(t.Context(), 2, 0))
		floors := map[int64]int64{}
		_, err := pod.GetOrLoadMany(t.Context(), []int64{1, 2, 3}, func(ctx context.Context, ids []int64) (map[int64]product, error) {
			for _, id := range ids {
				if floor, ok := fencecache.Floor(ctx, id); ok {
					floors[id] = floor
				}
			}
			return pricedAt(1)(ctx, ids)
		})
		require.NoError(t, err)
		require.Equal(t, map[int64]int64{1: -7, 2: 0}, floors)
		_, ok := fencecache.Floor(t.Context(), int64(1))
		require.False(t, ok)
	})
}

func TestBatchReloadsOnlyTheKeyBelowItsFloor(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		pod := e.products(revised)
		require.NoError(t, pod.InvalidateBefore(t.Context(), 2, 7))
		var asked atomic.Int64
		rows, err := pod.GetOrLoadMany(t.Context(), []int64{1, 2, 3}, func(ctx context.Context, ids []int64) (map[int64]product, error) {
			asked.Add(int64(len(ids)))
			return pricedAt(1)(ctx, ids)
		})
		require.ErrorAs(t, err, new(*fencecache.BelowFloorError))
		require.Equal(t, map[int64]product{1: {ID: 1, Price: 1}, 3: {ID: 3, Price: 1}}, rows)
		require.EqualValues(t, 3+4, asked.Load())
	})
}

func TestFloorLapsesUnderConstantReads(t *testing.T) {
	const floorTTL = 700 * time.Millisecond
	cfg := productConfig{Revision: revised.Revision, HardTTL: 100 * time.Millisecond}
	onTwo(t, func(t *testing.T, e *env) {
		pod := e.products(cfg, func(c *fencecache.Config) { c.FloorTTL = floorTTL })
		started := time.Now()
		require.NoError(t, pod.InvalidateBefore(t.Context(), 1, 7))
		poll.Await(t, "the floor lapses", func() bool {
			if offerRevision(t, pod, 6) == fencecache.FillStored {
				return true
			}
			_, err := pod.GetOrLoad(t.Context(), 1, newSource().load)
			require.ErrorIs(t, err, fencecache.ErrNotFound)
			require.NoError(t, pod.Invalidate(t.Context(), 1))
			return false
		})
		require.Greater(t, time.Since(started), floorTTL-10*time.Millisecond)
	})
}

func TestFloorOutlastsTheValueThatMetIt(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		pod := e.products(productConfig{Revision: revised.Revision, HardTTL: 20 * time.Millisecond})
		require.NoError(t, pod.InvalidateBefore(t.Context(), 1, 7))
		require.Equal(t, fencecache.FillStored, offerRevision(t, pod, 7))
		poll.Await(t, "the value expires", func() bool {
			found, err := pod.Adapter().Lookup(t.Context(), 1)
			return err == nil && found.Status == adapter.Miss
		})
		require.Equal(t, fencecache.FillBelowFloor, offerRevision(t, pod, 6))
	})
}

func TestAbsenceUnderFloorIsBriefAndKeepsTheFloor(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, pod := newSource(), e.products(productConfig{Revision: revised.Revision, NegativeTTL: time.Hour})
		require.NoError(t, pod.InvalidateBefore(t.Context(), 1, 7))
		for _, id := range []int64{2, 1} {
			got, err := pod.Fetch(t.Context(), id, db.load)
			require.ErrorIs(t, err, fencecache.ErrNotFound)
			require.True(t, got.Stored)
		}
		replica := catchesUp(product{Revision: 6}, product{Revision: 7})
		var row product
		poll.Await(t, "the absence expires", func() bool {
			var err error
			row, err = pod.GetOrLoad(t.Context(), 1, replica)
			return !errors.Is(err, fencecache.ErrNotFound)
		})
		require.EqualValues(t, 7, row.Revision)
		_, err := pod.GetOrLoad(t.Context(), 2, replica)
		require.ErrorIs(t, err, fencecache.ErrNotFound, "with no floor, NegativeTTL holds")
	})
}

func TestClearFloorsAfterARestore(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		pod, operator := newGatedPod(e, revised), e.pod()
		other := region(t, pod.client, "product:archive", revised)
		ids := idRange(1, 20)
		var targets []fencecache.Target
		for _, id := range ids {
			text, err := fencecache.KeyText(id)
			require.NoError(t, err)
			targets = append(targets, fencecache.BeforeTarget("product", text, 7), fencecache.BeforeTarget(other.Name(), text, 7))
		}
		require.NoError(t, operator.Invalidate(t.Context(), targets...))
		require.Equal(t, fencecache.FillStored, offerRevision(t, pod.products, 9))

		err := operator.ClearFloors(t.Context(), "product")
		if e.Options.ACL {
			require.ErrorContains(t, err, "scan", "the least-privilege account may not")
			return
		}
		require.NoError(t, err)
		require.Equal(t, map[int64]int{5: len(ids)}, countPrices(t, pod.products, ids, 5))
		require.Equal(t, fencecache.FillBelowFloor, offerRevision(t, other, 6))
	})
}
