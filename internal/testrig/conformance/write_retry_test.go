package conformance

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestUnsentInvalidationIsNotAppliedAndLandsLater(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, reader, writer := newSource(), e.products(tagged), newGatedPod(e, tagged)
		price := db.commit(1, 10000).Price
		for name, invalidate := range invalidations {
			warm(t, writer.products, 1, db)
			writer.isolate()
			db.commit(1, price+1)

			err := invalidate(t.Context(), writer.products)
			require.ErrorIs(t, err, fencecache.ErrNotApplied, name)
			require.NotErrorIs(t, err, fencecache.ErrIndeterminate, name)
			require.Positive(t, writer.pending(), name)
			require.Equal(t, price, fetch(t, reader, 1, db).Value.Price, "%s: Redis is unchanged, as the error says", name)
			price++
			require.Equal(t, price, fetch(t, writer.products, 1, db).Value.Price, name)

			writer.rejoin()
			require.Equal(t, price, fetch(t, reader, 1, db).Value.Price, name)
			require.Equal(t, fencecache.OutcomeHit, fetch(t, writer.products, 1, db).Outcome, name)
		}
	})
}

func TestUnansweredInvalidationIsIndeterminate(t *testing.T) {
	onSome(t, append([]string{"tls"}, topologies...), func(t *testing.T, e *env) {
		db, reader := newSource(), e.products(tagged)
		row := db.commit(1, 10000)
		for name, invalidate := range invalidations {
			writer := newGatedPod(e, tagged, longTimeout)
			require.NoError(t, invalidate(t.Context(), writer.products))
			fetch(t, reader, 1, db)
			row = db.commit(1, row.Price+1)
			hold, done := writer.gate.holdReplies(), make(chan error, 1)
			go func() { done <- invalidate(t.Context(), writer.products) }()
			poll.Await(t, "Redis has applied it", func() bool { return fetch(t, reader, 1, db).Value == row })
			writer.gate.dropReplies()
			hold.release()

			err := <-done
			require.ErrorIs(t, err, fencecache.ErrIndeterminate, name)
			require.NotErrorIs(t, err, fencecache.ErrNotApplied, name)
			require.Positive(t, writer.pending(), name)
			require.EqualValues(t, 1, writer.client.Stats().Invalidations[adapter.Indeterminate], name)
			writer.rejoin()
		}
	})
}

// Redis answers reads here, so only the queue keeps the pod from the old entry.
func TestPodBypassesWhatItFailedToInvalidate(t *testing.T) {
	t.Parallel()
	e := ownServer(t, testserver.Options{Password: "for the test"})
	allowDelete := func(rule string) {
		require.NoError(t, e.Nodes()[0].Do(t.Context(), "ACL", "SETUSER", "default", rule).Error())
	}
	db, writer := newSource(), newGatedPod(e, tagged)
	other := region(t, writer.client, "other", productConfig{})
	price := db.commit(1, 10000).Price
	for name, invalidate := range invalidations {
		warm(t, writer.products, 1, db)
		fetch(t, other, 1, db)
		allowDelete("-del")
		price = db.commit(1, price+1).Price
		err := invalidate(t.Context(), writer.products)
		require.True(t, errors.Is(err, fencecache.ErrNotApplied) || errors.Is(err, fencecache.ErrIndeterminate), "%s: %v", name, err)

		poll.Await(t, "an uncovered key is a hit", func() bool { return fetch(t, other, 1, db).Outcome == fencecache.OutcomeHit })
		for range 3 {
			got := fetch(t, writer.products, 1, db)
			require.Equal(t, price, got.Value.Price, name)
			require.Equal(t, fencecache.OutcomeBypassed, got.Outcome, name)
		}
		require.Equal(t, map[int64]int{price: 1}, countPrices(t, writer.products, []int64{1}, price), name)

		allowDelete("+del")
		writer.rejoin()
		require.Equal(t, price, fetch(t, writer.products, 1, db).Value.Price, name)
	}
}

func TestOutageCopyDoesNotHideOwnFailedWrite(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		db, writer := newSource(), newGatedPod(e, productConfig{Tags: tagged.Tags, ServeDuringOutage: time.Minute})
		price := db.commit(1, 10000).Price
		for name, invalidate := range invalidations {
			warm(t, writer.products, 1, db)
			writer.isolate()
			price = db.commit(1, price+1).Price
			require.Error(t, invalidate(t.Context(), writer.products))
			require.Equal(t, price, fetch(t, writer.products, 1, db).Value.Price, name)
			writer.rejoin()
		}
	})
}

func TestLateSuccessLeavesNewerFailurePending(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		db, reader, writer := newSource(), e.products(productConfig{}), newGatedPod(e, productConfig{}, longTimeout)
		require.NoError(t, writer.Invalidate(t.Context(), 1))
		writer.isolate()
		db.commit(1, 11000)
		require.Error(t, writer.Invalidate(t.Context(), 1))

		retry := writer.gate.holdRepliesTo(":hv1:")
		writer.gate.reconnect()
		<-retry.caught
		require.True(t, fetch(t, reader, 1, db).Stored)

		writer.gate.cut()
		db.commit(1, 12000)
		require.Error(t, writer.Invalidate(t.Context(), 1))
		writer.rejoin()
		require.Equal(t, int64(12000), fetch(t, reader, 1, db).Value.Price)
	})
}

func TestFailedSetIfNewerIsRetriedAsInvalidationWithFloor(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		db, reader, writer := newSource(), e.products(revised), newGatedPod(e, revised)
		old := db.commit(1, 10000)
		fetch(t, reader, 1, db)
		writer.isolate()
		row := db.commit(1, 12000)
		stored, err := writer.SetIfNewer(t.Context(), 1, row)
		require.ErrorIs(t, err, fencecache.ErrNotApplied)
		require.False(t, stored)
		require.Error(t, writer.Invalidate(t.Context(), 1), "a later failure with no floor keeps the queued one")

		require.Equal(t, row, fetchWith(t, writer.products, 1, catchesUp(old, row)).Value, "the floor holds on this pod already")
		writer.rejoin()
		got := fetchWith(t, reader, 1, catchesUp(old, row))
		require.Equal(t, row, got.Value)
		require.Equal(t, fencecache.OutcomeLoaded, got.Outcome)
	})
}

func TestQueueOverflowWidensAndDropsNothing(t *testing.T) {
	const limit, count = 8, 600
	cfg := productConfig{Tags: func(id int64) []string { return []string{strconv.FormatInt(id%5, 10)} }}
	ids := idRange(1, count)
	ways := map[string]func(context.Context, *products) error{
		"keys": func(ctx context.Context, r *products) error { return r.Invalidate(ctx, ids...) },
		"tags": func(ctx context.Context, r *products) error { return r.InvalidateTag(ctx, "0", "1", "2", "3", "4") },
	}
	onSome(t, []string{"redis7-standalone", "redis8-cluster"}, func(t *testing.T, e *env) {
		reader := e.products(cfg)
		writer := newGatedPod(e, cfg, func(c *fencecache.Config) { c.MaxPendingInvalidations = limit })
		price := int64(1)
		for name, invalidate := range ways {
			require.Equal(t, map[int64]int{price: count}, countPrices(t, reader, ids, price), name)
			writer.isolate()
			require.ErrorIs(t, invalidate(t.Context(), writer.products), fencecache.ErrNotApplied, name)
			require.LessOrEqual(t, writer.pending(), limit+256, name)
			writer.rejoin()
			price++
			require.Equal(t, map[int64]int{price: count}, countPrices(t, reader, ids, price), name)
		}
	})
}

func TestInvalidationGoesAheadWithCancelledContext(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		db, reader, writer := newSource(), e.products(revised), e.products(revised)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		row := db.commit(1, 10000)
		ways := []func(context.Context, *products) error{
			invalidations["key"], invalidations["tag"], invalidations["region"],
			func(ctx context.Context, r *products) error { return r.InvalidateBefore(ctx, 1, row.Revision) },
			func(ctx context.Context, r *products) error { _, err := r.SetIfNewer(ctx, 1, row); return err },
		}
		for _, invalidate := range ways {
			warm(t, reader, 1, db)
			row = db.commit(1, row.Price+1)
			require.NoError(t, invalidate(ended, writer))
			require.Equal(t, row, fetch(t, reader, 1, db).Value)
		}
	})
}

func TestBadTargetDoesNotHoldUpTheOthers(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		db, pod := newSource(), newGatedPod(e, productConfig{})
		db.commit(1, 10000)
		fetch(t, pod.products, 1, db)
		row := db.commit(1, 12000)
		err := pod.client.Invalidate(t.Context(), fencecache.RegionTarget("no {braces}"), fencecache.KeyTarget("product", "1"))
		require.ErrorIs(t, err, fencecache.ErrInvalidKey)
		require.Zero(t, pod.pending())
		require.Equal(t, row, fetch(t, pod.products, 1, db).Value)
	})
}
