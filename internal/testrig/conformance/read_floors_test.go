package conformance

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestAStaleValueBelowAFloorSetDuringItsRefreshIsNotServed(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		cfg := productConfig{Revision: revised.Revision}
		r, writer := e.products(cfg), e.products(cfg)
		e.staleProduct(r)
		setFloor := sync.OnceValue(func() error { return writer.InvalidateBefore(t.Context(), 1, 2) })
		got, err := r.Fetch(t.Context(), 1, func(context.Context, int64) (product, error) {
			return product{ID: 1, Price: 10000, Revision: 1}, setFloor()
		})
		require.Zero(t, got.Value)
		var below *fencecache.BelowFloorError
		require.ErrorAs(t, err, &below)
		require.Equal(t, fencecache.BelowFloorError{Revision: 1, Floor: 2}, *below)
	})
}

// After a run of misses a lookup is a claim, which a full server refuses.
func TestAColdRegionOnAFullServerStillSeesFloorsAndValues(t *testing.T) {
	t.Parallel()
	e, db := ownServer(t, testserver.Options{}), newSource()
	r := e.products(revised)
	old, row := db.commit(1, 10000), db.commit(1, 12000)
	require.NoError(t, r.InvalidateBefore(t.Context(), 1, row.Revision))
	countPrices(t, r, idRange(100, 120), 5)
	node, err := e.PrimaryOf(t.Context(), e.productEntry(1).name)
	require.NoError(t, err)
	require.NoError(t, node.LimitMemory(t.Context(), 1, "noeviction"))

	require.Equal(t, row, fetchWith(t, r, 1, catchesUp(old, row)).Value)
	mustGive(t, fetchAsync(t.Context(), r, 100, failingLoad), 5, fencecache.OutcomeHit)
}
