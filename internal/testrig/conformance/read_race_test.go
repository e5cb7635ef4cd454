package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func TestLateBackgroundRefreshIsRefused(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		cfg, client := tagged, e.pod()
		cfg.BackgroundRefresh = true
		reader, writer := region(t, client, "product", cfg), e.products(tagged)
		for name, invalidate := range invalidations {
			db := e.staleProduct(reader)
			refused := productStats(client).Fills[fencecache.FillInvalidated]
			refresh := holdRead(t, reader, 1, db)
			mustGive(t, refresh.answer, 10000, fencecache.OutcomeRefreshDeferred)

			db.commit(1, 15000)
			require.NoError(t, invalidate(t.Context(), writer))
			refresh.finish()
			poll.Await(t, "the refresh is refused after a "+name+" invalidation", func() bool {
				return productStats(client).Fills[fencecache.FillInvalidated] > refused
			})
			require.Equal(t, int64(15000), fetch(t, reader, 1, db).Value.Price, name)
			require.Equal(t, int64(15000), fetch(t, writer, 1, db).Value.Price, name)
		}
	})
}

func TestLateNotFoundIsRefused(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		reader, writer := e.products(tagged), e.products(tagged)
		for name, invalidate := range invalidations {
			db := newSource()
			require.NoError(t, writer.Invalidate(t.Context(), 1))
			late := holdRead(t, reader, 1, db)
			db.commit(1, 12000)
			require.NoError(t, invalidate(t.Context(), writer))

			got := mustArrive(t, late.finish())
			require.ErrorIs(t, got.err, fencecache.ErrNotFound, name)
			require.Equal(t, fencecache.FillInvalidated, got.Fill, name)
			require.Equal(t, int64(12000), fetch(t, reader, 1, db).Value.Price, name)
		}
	})
}

// The entry is a placeholder again when the old load ends, but not the same one.
func TestLateFillIsRefusedWhileANewerLoadRuns(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		first, second := e.products(tagged), e.products(tagged)
		for name, invalidate := range invalidations {
			db := pricedSource()
			require.NoError(t, second.Invalidate(t.Context(), 1))
			older := holdRead(t, first, 1, db)
			db.commit(1, 12000)
			require.NoError(t, invalidate(t.Context(), second))
			newer := holdRead(t, second, 1, db)

			require.Equal(t, fencecache.FillInvalidated, mustArrive(t, older.finish()).Fill, name)
			require.True(t, mustArrive(t, newer.finish()).Stored, name)
			mustGive(t, fetchAsync(t.Context(), first, 1, failingLoad), 12000, fencecache.OutcomeHit)
		}
	})
}

func TestLateCallerNeverJoinsAnEarlierLoad(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		writer := e.products(tagged)
		for _, noLease := range []bool{false, true} {
			cfg := tagged
			cfg.DisableLease = noLease
			reader := e.products(cfg)
			for name, invalidate := range invalidations {
				for _, db := range []*source{pricedSource(), newSource()} { // a value, and ErrNotFound
					require.NoError(t, writer.Invalidate(t.Context(), 1))
					early := holdRead(t, reader, 1, db)
					db.commit(1, 12000)
					require.NoError(t, invalidate(t.Context(), writer))

					mustGive(t, fetchAsync(t.Context(), reader, 1, db.load), 12000, fencecache.OutcomeLoaded)
					require.Equal(t, fencecache.FillSuperseded, mustArrive(t, early.finish()).Fill, name)
					mustGive(t, fetchAsync(t.Context(), reader, 1, failingLoad), 12000, fencecache.OutcomeHit)
				}
			}
		}
	})
}

func TestLateCallerNeverGetsAnInvalidatedStaleValue(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		reader, other := e.products(tagged), e.products(tagged)
		for name, invalidate := range invalidations {
			db := e.staleProduct(reader)
			refresh := holdRead(t, reader, 1, db)
			for range 3 { // until both pods have the stale value in memory
				mustGive(t, fetchAsync(t.Context(), reader, 1, failingLoad), 10000, fencecache.OutcomeRefreshDeferred)
				mustGive(t, fetchAsync(t.Context(), other, 1, failingLoad), 10000, fencecache.OutcomeRefreshDeferred)
			}
			require.NoError(t, invalidate(t.Context(), other))
			for _, r := range []*products{reader, other} {
				_, err := r.Fetch(t.Context(), 1, failingLoad)
				require.ErrorIs(t, err, errSourceFailed, name)
			}
			require.False(t, mustArrive(t, refresh.finish()).Stored, name)
		}
	})
}

func TestLosingAnyKeyDuringALoadRefusesTheFill(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(tagged)
		for _, key := range e.keysOfProduct(1) {
			for _, loss := range [][]string{{"DEL"}, {"PEXPIRE", "1"}} {
				require.NoError(t, r.Invalidate(t.Context(), 1))
				load := holdRead(t, r, 1, db)
				key.change(loss[0], loss[1:]...)
				poll.Await(t, "the key is gone", func() bool { return key.ttl() == -2*time.Millisecond })

				require.Equal(t, fencecache.FillInvalidated, mustArrive(t, load.finish()).Fill, "%v %s", loss, key.name)
				require.True(t, fetch(t, r, 1, db).Stored, "%v %s", loss, key.name)
			}
		}
	})
}

func TestALostGenerationNeverBringsAnEntryBack(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, r, own := pricedSource(), e.products(tagged), e.keysOfProduct(1)
		neighbour := int64(2)
		for e.keysOfProduct(neighbour)[1] != own[1] {
			neighbour++
		}
		db.commit(neighbour, 1)
		for _, generation := range own[1:] {
			warm(t, r, 1, db)
			warm(t, r, neighbour, db)
			generation.change("DEL")
			require.True(t, fetch(t, r, neighbour, db).Stored, "this mints the generation again")
			require.Equal(t, fencecache.OutcomeLoaded, fetch(t, r, 1, db).Outcome, generation.name)
		}
	})
}

func TestAPodThatHearsNothingStopsServingBeforeTheWriterReturns(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		network, db := newGate(), pricedSource()
		defer network.restore()
		reader, writer := e.products(productConfig{}, network.install, longTimeout), e.products(productConfig{})
		for price := range int64(30) {
			warm(t, reader, 1, db)
			hold := network.holdReplies()
			db.commit(1, price)
			began := time.Now()
			require.NoError(t, writer.Invalidate(t.Context(), 1))
			took := time.Since(began)

			// Whether or not the replies come first, the answer must be the new one.
			time.AfterFunc(2*time.Millisecond, hold.release)
			require.Equal(t, price, fetch(t, reader, 1, db).Value.Price)
			require.GreaterOrEqual(t, took, fence.Width)
		}
	})
}

func TestWithoutFenceWaitKeepsItsOwnPodExact(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(tagged)
		hasty := fencecache.WithoutFenceWait(context.Background())
		for name, invalidate := range invalidations {
			for price := range int64(5) {
				warm(t, r, 1, db)
				row := db.commit(1, price)
				require.NoError(t, invalidate(hasty, r))
				require.Equal(t, row, fetch(t, r, 1, db).Value, name)
			}
		}
	})
}
