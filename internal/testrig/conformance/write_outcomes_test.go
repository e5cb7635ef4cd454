package conformance

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// holdInvalidation starts to invalidate the ids, of which the first is 1, and
// returns once Redis has removed that one and keeps the reply from the writer.
func holdInvalidation(e *env, writer *gatedPod, ids []int64) (*gateHold, <-chan error) {
	e.t.Helper()
	witness := e.products(productConfig{})
	fetchWith(e.t, witness, 1, gives(product{}))
	require.NoError(e.t, writer.Invalidate(e.t.Context(), -1)) // Redis now has the scripts
	hold, done := writer.gate.holdReplies(), make(chan error, 1)
	go func() { done <- writer.Invalidate(e.t.Context(), ids...) }()
	poll.Await(e.t, "the invalidation has begun", func() bool {
		found, err := witness.Adapter().Lookup(e.t.Context(), 1)
		return err == nil && found.Status == adapter.Miss
	})
	return hold, done
}

func TestShutdownWaitsForAnInvalidationInProgress(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		const last = 1100 // too far down the list to be sent before the first reply
		db, reader, writer := newSource(), e.products(productConfig{}), newGatedPod(e, productConfig{DisableLease: true}, longTimeout)
		db.commit(last, 10000)
		warm(t, reader, last, db)
		loading := holdRead(t, writer.products, -2, db)
		row := db.commit(last, 12000)
		hold, invalidated := holdInvalidation(e, writer, idRange(1, last))

		closed := make(chan error, 1)
		go func() { closed <- writer.client.Shutdown(t.Context()) }()
		require.ErrorIs(t, mustArrive(t, loading.answer).err, fencecache.ErrClosed, "the shutdown has begun")
		require.Never(t, func() bool { return len(closed) > 0 }, 50*time.Millisecond, 5*time.Millisecond)
		hold.release()
		require.NoError(t, mustArrive(t, closed))
		require.Equal(t, row, fetch(t, reader, last, db).Value)
		require.NoError(t, mustArrive(t, invalidated))
	})
}

func TestAnInvalidationThatShutdownCutsIsReported(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		const timeout = 3 * time.Second
		writer := newGatedPod(e, productConfig{}, func(c *fencecache.Config) { c.CommandTimeout = timeout })
		_, invalidated := holdInvalidation(e, writer, []int64{1, 2})
		time.Sleep(timeout / 4) // a younger command is resent, and would meet the closed client that way
		ended, cancel := context.WithCancel(t.Context())
		cancel()

		var left *fencecache.ShutdownError
		require.ErrorAs(t, writer.client.Shutdown(ended), &left)
		require.Equal(t, fencecache.ShutdownError{PendingInvalidations: 2}, *left)
		err := mustArrive(t, invalidated)
		require.ErrorIs(t, err, fencecache.ErrClosed)
		require.ErrorIs(t, err, fencecache.ErrIndeterminate)
		require.ErrorContains(t, err, "will not be retried")
	})
}

func TestAnUnreadableFleetListLeavesOnlyANonReaderInDoubt(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		list := redisKey{e, keys.Fleet(e.namespace)}
		list.do("SET", "not a hash")
		db, reader, relay := pricedSource(), e.products(productConfig{}), e.products(productConfig{})
		warm(t, reader, 1, db)

		row := db.commit(1, 12000)
		require.ErrorIs(t, relay.Invalidate(t.Context(), 1), fencecache.ErrIndeterminate)
		require.Equal(t, row, fetch(t, reader, 1, db).Value, "it is applied all the same")
		require.NoError(t, reader.Invalidate(t.Context(), 1))

		list.do("DEL")
		require.NoError(t, relay.Invalidate(t.Context(), 1))
	})
}

var errNoText = errors.New("the key has no text")

// sku is a key that has no text when it is empty.
type sku string

func (s sku) MarshalText() ([]byte, error) {
	if s == "" {
		return nil, errNoText
	}
	return []byte(s), nil
}

func TestInvalidKeysAloneAreNotApplied(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := region(t, e.pod(), "sku", fencecache.RegionConfig[sku, int]{})
		outcome, err := r.Adapter().Invalidate(t.Context(), "", "")
		require.ErrorIs(t, err, fencecache.ErrInvalidKey)
		require.Equal(t, adapter.NotApplied, outcome)

		fetchWith(t, r, "a", func(context.Context, sku) (int, error) { return 1, nil })
		outcome, err = r.Adapter().Invalidate(t.Context(), "", "a")
		require.ErrorIs(t, err, errNoText)
		require.Equal(t, adapter.Removed, outcome)
	})
}
