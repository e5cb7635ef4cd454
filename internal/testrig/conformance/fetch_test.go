package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func fetchWith[K comparable, V any](t *testing.T, r *fencecache.Region[K, V], key K, load func(context.Context, K) (V, error)) fencecache.Result[V] {
	t.Helper()
	result, err := r.Fetch(t.Context(), key, load)
	require.NoError(t, err)
	return result
}

func fetch(t *testing.T, r *products, id int64, db *source) fencecache.Result[product] {
	t.Helper()
	return fetchWith(t, r, id, db.load)
}

// warm reads a key until this pod answers it from memory.
func warm(t *testing.T, r *products, id int64, db *source) {
	t.Helper()
	for range 10_000 {
		if fetch(t, r, id, db).Tier == fencecache.TierLocal {
			return
		}
	}
	require.FailNow(t, "the key never reached the near cache")
}

// idRange returns first to last.
func idRange(first, last int64) (ids []int64) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

// countPrices reads products with a source at one price, and counts the answers by price.
func countPrices(t *testing.T, r *products, ids []int64, price int64) map[int64]int {
	t.Helper()
	rows, err := r.GetOrLoadMany(t.Context(), ids, pricedAt(price))
	require.NoError(t, err)
	counts := map[int64]int{}
	for id, row := range rows {
		if row.ID != id {
			require.FailNow(t, "a key has another key's value", "key %d, value %v", id, row)
		}
		counts[row.Price]++
	}
	return counts
}

type fetched struct {
	fencecache.Result[product]
	err error
}

// fetchAsync starts a read and returns where its answer will be.
func fetchAsync(ctx context.Context, r *products, id int64, load func(context.Context, int64) (product, error)) <-chan fetched {
	done := make(chan fetched, 1)
	go func() {
		result, err := r.Fetch(ctx, id, load)
		done <- fetched{result, err}
	}()
	return done
}

func mustArrive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case got := <-from:
		return got
	case <-time.After(poll.Patience):
		require.FailNow(t, "nothing arrived")
		panic("unreachable")
	}
}

// mustGive waits for a read and checks its price and outcome.
func mustGive(t *testing.T, read <-chan fetched, price int64, outcome fencecache.Outcome) fetched {
	t.Helper()
	got := mustArrive(t, read)
	require.NoError(t, got.err)
	require.Equal(t, price, got.Value.Price)
	require.Equal(t, outcome.String(), got.Outcome.String())
	return got
}

// heldRead is a read whose loader has read its row and waits.
type heldRead struct {
	*slowLoad
	answer <-chan fetched
}

func holdRead(t *testing.T, r *products, id int64, db *source) heldRead {
	t.Helper()
	slow := db.slow()
	answer := fetchAsync(t.Context(), r, id, slow.load)
	mustArrive(t, slow.read)
	return heldRead{slow, answer}
}

func (h heldRead) finish() <-chan fetched {
	close(h.resume)
	return h.answer
}

// addWaiters adds the waiters that the running load of product 1 lacks to MaxWaitersPerKey. It starts one read too
// many, whose refusal shows that the others have joined. Their answers come on the channel.
func addWaiters(t *testing.T, r *products, missing int) <-chan fetched {
	t.Helper()
	answers := make(chan fetched, missing+1)
	for range missing + 1 {
		go func() { answers <- <-fetchAsync(t.Context(), r, 1, failingLoad) }()
	}
	require.ErrorIs(t, mustArrive(t, answers).err, fencecache.ErrTooManyWaiters)
	return answers
}
