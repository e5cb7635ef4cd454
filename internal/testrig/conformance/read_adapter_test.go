package conformance

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

type productLookup = adapter.Lookup[int64, product]

func mustLookUp(t *testing.T, r *products, status adapter.Status, detail adapter.Detail) productLookup {
	t.Helper()
	found, err := r.Adapter().Lookup(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, status.String()+" "+detail.String(), found.Status.String()+" "+found.Detail.String())
	return found
}

func mustRecord(t *testing.T, r *products, seen productLookup, price int64, intent adapter.Intent, want fencecache.FillOutcome) {
	t.Helper()
	got, err := r.Adapter().Record(t.Context(), seen.Token, product{Price: price}, intent)
	require.NoError(t, err)
	require.Equal(t, want.String(), got.String())
}

func TestLookupResults(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		r, entry := e.products(productConfig{}), e.productEntry(1)
		mustRecord(t, r, mustLookUp(t, r, adapter.Miss, adapter.Absent), 1, adapter.OnlyIfAbsent, fencecache.FillStored)
		require.Equal(t, product{Price: 1}, mustLookUp(t, r, adapter.Hit, adapter.Fresh).Value)

		entry.makeStale()
		require.Equal(t, product{Price: 1}, mustLookUp(t, r, adapter.Hit, adapter.Stale).Value)

		entry.makeExpired()
		expired := mustLookUp(t, r, adapter.Miss, adapter.Expired)
		require.Zero(t, expired.Value)
		outcome, err := r.Adapter().RecordAbsent(t.Context(), expired.Token, adapter.OnlyIfAbsent)
		require.NoError(t, err)
		require.Equal(t, fencecache.FillStored, outcome)
		mustLookUp(t, r, adapter.NegativeHit, 0)

		// The generation is judged before the expiry, and both before the absence.
		entry.makeExpired()
		require.NoError(t, r.InvalidateRegion(t.Context()))
		mustLookUp(t, r, adapter.Miss, adapter.Invalidated)

		entry.change("SET", "2|from a newer release", "KEEPTTL")
		mustRecord(t, r, mustLookUp(t, r, adapter.IncompatibleSchema, adapter.Quarantine), 2, adapter.OnlyIfObserved, fencecache.FillNewerSchema)

		entry.change("SET", "broken", "KEEPTTL")
		broken := mustLookUp(t, r, adapter.IncompatibleSchema, adapter.FailFast)
		require.Equal(t, &fencecache.SchemaError{RedisKey: entry.name}, broken.Err)
		mustRecord(t, r, broken, 2, adapter.OnlyIfObserved, fencecache.FillNotApplied)
		require.Equal(t, "broken", entry.text())
	})
}

func TestRecordIntents(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		one, other := e.products(productConfig{}), e.products(productConfig{})
		first, second := mustLookUp(t, one, adapter.Miss, adapter.Absent), mustLookUp(t, other, adapter.Miss, adapter.Absent)
		mustRecord(t, one, first, 1, adapter.OnlyIfAbsent, fencecache.FillStored)
		mustRecord(t, other, second, 2, adapter.OnlyIfAbsent, fencecache.FillSuperseded)
		mustRecord(t, one, first, 2, adapter.OnlyIfObserved, fencecache.FillSuperseded)

		hit := mustLookUp(t, one, adapter.Hit, adapter.Fresh)
		require.Equal(t, int64(1), hit.Value.Price)
		mustRecord(t, one, hit, 2, adapter.OnlyIfAbsent, fencecache.FillSuperseded)
		mustRecord(t, one, hit, 1, adapter.OnlyIfObserved, fencecache.FillStored)
		mustRecord(t, one, hit, 3, adapter.OnlyIfObserved, fencecache.FillSuperseded) // an equal value is another envelope

		hit = mustLookUp(t, one, adapter.Hit, adapter.Fresh)
		for _, want := range []adapter.InvalidationOutcome{adapter.Removed, adapter.AlreadyAbsent} {
			outcome, err := other.Adapter().Invalidate(t.Context(), 1)
			require.NoError(t, err)
			require.Equal(t, want, outcome)
			mustRecord(t, one, hit, 4, adapter.OnlyIfObserved, fencecache.FillInvalidated)
			mustRecord(t, one, first, 4, adapter.OnlyIfAbsent, fencecache.FillInvalidated)
			mustLookUp(t, one, adapter.Miss, adapter.Absent)
		}
	})
}

func TestRecordRefusesForeignTokensAndEndedContexts(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		client := e.pod()
		r, other := region(t, client, "product", productConfig{}), region(t, client, "other", productConfig{})
		own := mustLookUp(t, r, adapter.Miss, adapter.Absent)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for _, c := range []struct {
			ctx  context.Context
			seen productLookup
		}{{t.Context(), productLookup{}}, {t.Context(), mustLookUp(t, other, adapter.Miss, adapter.Absent)}, {ended, own}} {
			outcome, err := r.Adapter().Record(c.ctx, c.seen.Token, product{}, adapter.OnlyIfObserved)
			require.Error(t, err)
			require.Equal(t, fencecache.FillNotApplied, outcome)
		}
		mustLookUp(t, r, adapter.Miss, adapter.Absent)
	})
}

func TestOutcomesAreTruthfulWhenRedisIsOutOfReach(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		network := newGate()
		r, witness := e.products(productConfig{}, network.install, longTimeout), e.products(productConfig{})
		mustRecord(t, r, mustLookUp(t, r, adapter.Miss, adapter.Absent), 1, adapter.OnlyIfAbsent, fencecache.FillStored)
		seen := mustLookUp(t, r, adapter.Hit, adapter.Fresh)

		hold := network.holdReplies()
		defer hold.release()
		recorded := make(chan fencecache.FillOutcome, 1)
		go func() {
			outcome, _ := r.Adapter().Record(t.Context(), seen.Token, product{Price: 2}, adapter.OnlyIfObserved)
			recorded <- outcome
		}()
		poll.Await(t, "Redis has the fill", func() bool { return mustLookUp(t, witness, adapter.Hit, adapter.Fresh).Value.Price == 2 })
		network.cut()
		network.mu.Lock()
		conns := slices.Collect(maps.Keys(network.conns))
		network.mu.Unlock()
		for _, c := range conns { // which loses the reply that is held
			_ = c.Close()
		}
		require.Equal(t, fencecache.FillIndeterminate, mustArrive(t, recorded))

		down := mustLookUp(t, r, adapter.Unavailable, 0)
		require.Error(t, down.Err)
		mustRecord(t, r, down, 3, adapter.OnlyIfObserved, fencecache.FillNotApplied)
		got := mustGive(t, fetchAsync(t.Context(), r, 1, pricedSource().load), 10000, fencecache.OutcomeBypassed)
		require.Equal(t, fencecache.FillNotApplied, got.Fill)
		require.Equal(t, int64(2), mustLookUp(t, witness, adapter.Hit, adapter.Fresh).Value.Price)
	})
}
