package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

func TestLateFillIsRefused(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, reader, writer := newSource(), e.products(tagged), e.products(tagged)
		for name, invalidate := range invalidations {
			db.commit(1, 10000)
			require.NoError(t, writer.Invalidate(t.Context(), 1))
			late := holdRead(t, reader, 1, db)

			db.commit(1, 12000)
			require.NoError(t, invalidate(t.Context(), writer))

			got := mustArrive(t, late.finish())
			require.NoError(t, got.err, name)
			require.Equal(t, int64(10000), got.Value.Price, name)
			require.Equal(t, fencecache.FillInvalidated, got.Fill, name)
			require.Equal(t, int64(12000), fetch(t, reader, 1, db).Value.Price, name)
			require.Equal(t, int64(12000), fetch(t, writer, 1, db).Value.Price, name)
		}
	})
}

func TestNextReadOnAnotherPodIsNew(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, reader, writer := newSource(), e.products(tagged), e.products(tagged)
		price := int64(10000)
		db.commit(1, price)
		for name, invalidate := range invalidations {
			warm(t, writer, 1, db)
			warm(t, reader, 1, db)
			price++
			db.commit(1, price)
			require.NoError(t, invalidate(t.Context(), writer))

			got := fetch(t, reader, 1, db)
			require.Equal(t, price, got.Value.Price, name)
			require.Equal(t, fencecache.OutcomeLoaded, got.Outcome, name)
			require.True(t, got.Stored, name)
			require.Equal(t, price, fetch(t, writer, 1, db).Value.Price, name)
		}
	})
}
