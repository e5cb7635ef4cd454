package conformance

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

// nextProduct is product after a deploy that adds a field.
type nextProduct struct {
	ID, Price, Revision int64
	Currency            string
}

// twoShapes is an old and a new pod on one source.
type twoShapes struct {
	db   *source
	old  *products
	next *fencecache.Region[int64, nextProduct]
}

func newTwoShapes(e *env, cfg productConfig) twoShapes {
	next := fencecache.RegionConfig[int64, nextProduct]{Tags: cfg.Tags, SoftTTL: cfg.SoftTTL, HardTTL: cfg.HardTTL}
	if cfg.Revision != nil {
		next.Revision = func(p nextProduct) int64 { return p.Revision }
	}
	return twoShapes{db: newSource(), old: e.products(cfg), next: region(e.t, e.pod(), "product", next)}
}

func (s twoShapes) load(ctx context.Context, id int64) (nextProduct, error) {
	row, err := s.db.load(ctx, id)
	return nextProduct{ID: row.ID, Price: row.Price, Revision: row.Revision, Currency: "EUR"}, err
}

// expect reads a row on both pods in turn, and returns the number of loads that it took.
func (s twoShapes) expect(t *testing.T, row product) (loads int64) {
	t.Helper()
	before := s.db.loads.Load()
	for range 4 {
		require.Equal(t, row, fetch(t, s.old, row.ID, s.db).Value)
		require.Equal(t, nextProduct{row.ID, row.Price, row.Revision, "EUR"}, fetchWith(t, s.next, row.ID, s.load).Value)
	}
	return s.db.loads.Load() - before
}

func TestTwoShapesShareAKey(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		s := newTwoShapes(e, tagged)
		row := s.db.commit(1, 10000)
		require.EqualValues(t, 2, s.expect(t, row))
		for name, invalidate := range invalidations {
			row = s.db.commit(1, row.Price+1)
			require.NoError(t, invalidate(t.Context(), s.old))
			require.EqualValues(t, 2, s.expect(t, row), name)
		}
		row = s.db.commit(1, 12000)
		require.NoError(t, s.next.Invalidate(t.Context(), 1))
		require.EqualValues(t, 2, s.expect(t, row))
	})
}

func TestNewerRevisionInOneShapeDropsTheOther(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		s := newTwoShapes(e, revised)
		require.EqualValues(t, 2, s.expect(t, s.db.commit(1, 10000)))
		row := s.db.commit(1, 12000)
		stored, err := s.old.SetIfNewer(t.Context(), 1, row)
		require.NoError(t, err)
		require.True(t, stored)
		require.EqualValues(t, 1, s.expect(t, row))

		// The new pod loads revision 2 before the writer's call, which then finds an equal revision.
		s.db.commit(2, 10000)
		fetch(t, s.old, 2, s.db)
		row = s.db.commit(2, 12000)
		fetchWith(t, s.next, 2, s.load)
		_, err = s.old.SetIfNewer(t.Context(), 2, row)
		require.NoError(t, err)
		require.EqualValues(t, 1, s.expect(t, row))
	})
}

func TestSecondShapeCannotBringBackAnInvalidatedFirst(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		s := newTwoShapes(e, productConfig{})
		s.db.commit(1, 10000)
		fetch(t, s.old, 1, s.db)
		got := fetchWith(t, s.next, 1, func(ctx context.Context, id int64) (nextProduct, error) {
			s.db.commit(1, 12000)
			if err := s.old.Invalidate(ctx, 1); err != nil {
				return nextProduct{}, err
			}
			return s.load(ctx, id)
		})
		require.Equal(t, fencecache.FillInvalidated, got.Fill)
		require.EqualValues(t, 2, s.expect(t, s.db.rows[1]))
	})
}

func TestStampedeOfTwoShapesLoadsOncePerShape(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		s := newTwoShapes(e, productConfig{})
		for id := range int64(5) {
			s.db.commit(id, 10000)
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() {
					_, err := s.old.GetOrLoad(t.Context(), id, s.db.load)
					assert.NoError(t, err)
				})
				wg.Go(func() {
					got, err := s.next.GetOrLoad(t.Context(), id, s.load)
					if assert.NoError(t, err) {
						assert.Equal(t, "EUR", got.Currency)
					}
				})
			}
			wg.Wait()
		}
		require.EqualValues(t, 2*5, s.db.loads.Load())
	})
}

func TestEntryKeepsTheTTLsOfThePodThatFilledIt(t *testing.T) {
	const brief = 20 * time.Millisecond
	onTwo(t, func(t *testing.T, e *env) {
		db, short, long := newSource(), e.products(productConfig{HardTTL: brief}), e.products(productConfig{SoftTTL: time.Hour})
		db.commit(1, 10000)
		db.commit(2, 10000)
		fetch(t, long, 1, db)
		fetch(t, short, 2, db)
		time.Sleep(2 * brief)
		require.Equal(t, fencecache.OutcomeHit, fetch(t, short, 1, db).Outcome)
		require.Equal(t, fencecache.OutcomeLoaded, fetch(t, long, 2, db).Outcome)

		row := db.commit(1, 12000)
		require.NoError(t, short.Invalidate(t.Context(), 1))
		require.Equal(t, row, fetch(t, long, 1, db).Value)
	})
}

func TestPodsThatDisagreeOnTags(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		db, with := newSource(), e.products(tagged)
		reordered := e.products(productConfig{Tags: func(int64) []string { return []string{"shop", "shop"} }})
		row := db.commit(1, 10000)
		fetch(t, with, 1, db)
		require.Equal(t, fencecache.OutcomeHit, fetch(t, reordered, 1, db).Outcome, "tags are a set")

		for _, tags := range [][]string{nil, {"mall"}, {"shop", "mall"}} {
			other := e.products(productConfig{Tags: func(int64) []string { return tags }})
			for _, pod := range []*products{other, with, other} {
				require.Equal(t, fencecache.OutcomeLoaded, fetch(t, pod, 1, db).Outcome, "they replace each other's entry")
			}
			row = db.commit(1, row.Price+1)
			require.NoError(t, with.InvalidateTag(t.Context(), "shop"))
			require.Equal(t, len(tags) == 2, fetch(t, other, 1, db).Value == row, "a tag reaches only the pods that know it")
			require.Equal(t, row, fetch(t, with, 1, db).Value)

			row = db.commit(1, row.Price+1)
			require.NoError(t, other.Invalidate(t.Context(), 1))
			require.Equal(t, row, fetch(t, with, 1, db).Value)
		}
	})
}
