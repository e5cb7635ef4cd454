package conformance

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
)

func TestSetIfNewerReplacesOnlyALiveOlderValue(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, reader, writer := newSource(), e.products(revised), e.products(revised)
		set := func(row product) bool {
			stored, err := writer.SetIfNewer(t.Context(), 1, row)
			require.NoError(t, err)
			return stored
		}
		first, second := db.commit(1, 10000), db.commit(1, 11000)
		require.False(t, set(second), "nothing is live")
		require.Equal(t, second, fetchWith(t, reader, 1, catchesUp(first, second)).Value, "but it left a floor")

		warm(t, reader, 1, db)
		third := db.commit(1, 12000)
		require.True(t, set(third))
		require.False(t, set(second))
		require.False(t, set(product{Price: 1, Revision: third.Revision}))
		got := fetch(t, reader, 1, db)
		require.Equal(t, third, got.Value)
		require.Equal(t, fencecache.OutcomeHit, got.Outcome)

		require.NoError(t, writer.InvalidateTag(t.Context(), "shop"))
		require.False(t, set(db.commit(1, 13000)), "an entry of an old generation is not live")
		require.Equal(t, fencecache.OutcomeLoaded, fetch(t, reader, 1, db).Outcome)
	})
}

func TestRevisionCallsInvalidateEvenWithoutRevisionFunction(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		db, pod := newSource(), e.products(productConfig{})
		db.commit(1, 10000)
		fetch(t, pod, 1, db)
		row := db.commit(1, 11000)
		require.ErrorIs(t, pod.InvalidateBefore(t.Context(), 1, row.Revision), fencecache.ErrNoRevision)
		require.Equal(t, row, fetch(t, pod, 1, db).Value)
		row = db.commit(1, 12000)
		_, err := pod.SetIfNewer(t.Context(), 1, row)
		require.ErrorIs(t, err, fencecache.ErrNoRevision)
		require.Equal(t, row, fetch(t, pod, 1, db).Value)
	})
}

func TestRevisionsAreExactOverInt64(t *testing.T) {
	// Near each edge, doubles or the order of text would go wrong. Sums wrap around.
	edges := rapid.SampledFrom([]int64{0, 10, -10, 1 << 53, -1 << 53, 1e14, 1e18, -1e18, math.MaxInt64, math.MinInt64})
	anywhere, step := rapid.OneOf(edges, rapid.Int64()), rapid.Int64Range(-2, 2)
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{Revision: revised.Revision}).Adapter()
		ctx := fencecache.WithoutFenceWait(t.Context())
		var id int64
		rapid.Check(t, func(t *rapid.T) {
			a := anywhere.Draw(t, "a") + step.Draw(t, "step a")
			b := rapid.OneOf(rapid.Just(a), anywhere).Draw(t, "b") + step.Draw(t, "step b")
			id++
			before, err := r.Lookup(ctx, id)
			require.NoError(t, err)
			_, err = r.InvalidateBefore(ctx, id, a)
			require.NoError(t, err)
			// This token knows of no floor, so it is the script that compares.
			outcome, err := r.Record(ctx, before.Token, product{Revision: b}, adapter.OnlyIfAbsent)
			require.NoError(t, err)
			require.Equal(t, b < a, outcome == fencecache.FillBelowFloor, outcome)

			after, err := r.Lookup(ctx, id)
			require.NoError(t, err)
			outcome, err = r.Record(ctx, after.Token, product{Revision: a}, adapter.OnlyIfAbsent)
			require.NoError(t, err)
			require.Equal(t, fencecache.FillStored, outcome)
			stored, err := r.SetIfNewer(ctx, id, product{Revision: b})
			require.NoError(t, err)
			require.Equal(t, b > a, stored)

			_, err = r.InvalidateBefore(ctx, id, min(a, b))
			require.NoError(t, err)
			if floor := max(a, b); floor > math.MinInt64 {
				after, err = r.Lookup(ctx, id)
				require.NoError(t, err)
				outcome, err = r.Record(ctx, after.Token, product{Revision: floor - 1}, adapter.OnlyIfAbsent)
				require.NoError(t, err)
				require.Equal(t, fencecache.FillBelowFloor, outcome, "a floor only rises")
			}
		})
	})
}

func TestConcurrentWritesEndOnTheNewestValue(t *testing.T) {
	const rounds, actors, steps = 6, 6, 6
	onSome(t, topologies, func(t *testing.T, e *env) {
		db, pods := newSource(), []*products{e.products(revised), e.products(revised), e.products(revised)}
		ctx := t.Context()
		write := func(random *rand.Rand, pod *products, row product) (err error) {
			switch random.IntN(8) {
			case 0:
				return pod.Invalidate(ctx, row.ID)
			case 1:
				return pod.InvalidateBefore(ctx, row.ID, row.Revision)
			case 2:
				return pod.InvalidateTag(ctx, "shop")
			}
			_, err = pod.SetIfNewer(ctx, row.ID, row)
			return err
		}
		for seed := range uint64(rounds) {
			id := int64(seed)
			db.commit(id, 0)
			var wg sync.WaitGroup
			for actor := range uint64(actors) {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(seed, actor))
					pod := func() *products { return pods[random.IntN(len(pods))] }
					for range steps {
						row := db.commit(id, random.Int64())
						// A read between the commit and its write lets other actors overtake.
						_, errBefore := pod().GetOrLoad(ctx, id, db.load)
						errWrite := write(random, pod(), row)
						got, errAfter := pod().GetOrLoad(ctx, id, db.load)
						if assert.NoError(t, errors.Join(errBefore, errWrite, errAfter)) {
							assert.GreaterOrEqual(t, got.Revision, row.Revision, "seed %d", seed)
						}
					}
				})
			}
			wg.Wait()
			for _, pod := range pods {
				require.EqualValues(t, 1+actors*steps, fetch(t, pod, id, db).Value.Revision, "seed %d", seed)
			}
		}
	})
}

func TestLateSetIfNewerCannotUndoAnInvalidation(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		db, pod := newSource(), e.products(revised)
		db.commit(1, 10000)
		for name, invalidate := range invalidations {
			fetch(t, pod, 1, db)
			overtaken, newest := db.commit(1, 11000), db.commit(1, 12000)
			require.NoError(t, invalidate(t.Context(), pod))
			stored, err := pod.SetIfNewer(t.Context(), 1, overtaken)
			require.NoError(t, err)
			require.False(t, stored, name)
			require.Equal(t, newest, fetch(t, pod, 1, db).Value, name)
		}
	})
}
