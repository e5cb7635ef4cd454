package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func TestASlowLoadKeepsItsLeaseAndIsCached(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		db := pricedSource()
		slow := func(ctx context.Context, id int64) (product, error) {
			time.Sleep(3 * time.Second)
			return db.load(ctx, id)
		}
		var reads []<-chan fetched
		for range 3 {
			r := e.products(productConfig{})
			for range 20 {
				reads = append(reads, fetchAsync(t.Context(), r, 1, slow))
			}
		}
		for _, read := range reads {
			got := mustArrive(t, read)
			require.NoError(t, got.err)
			require.Equal(t, int64(10000), got.Value.Price)
		}
		mustGive(t, fetchAsync(t.Context(), e.products(productConfig{}), 1, failingLoad), 10000, fencecache.OutcomeHit)
		require.EqualValues(t, 1, db.loads.Load())
	})
}

func TestADeadPodsLeaseIsTakenOver(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		network, db := newGate(), pricedSource()
		heir := e.products(productConfig{LeaseWait: time.Hour})
		holdRead(t, e.products(productConfig{LoadTimeout: time.Hour}, network.install), 1, db)
		network.cut()
		lease := e.productEntry(1).envelope()
		require.NotEmpty(t, lease.Owner)
		require.Less(t, time.Until(time.UnixMilli(lease.Leased)), 2*time.Second)
		require.True(t, mustGive(t, fetchAsync(t.Context(), heir, 1, db.load), 10000, fencecache.OutcomeLoaded).Stored)
	})
}

// The lease and the wait are endless, so only a push or a poll can end the read.
func TestWaitersWakeByPushOrElsePoll(t *testing.T) {
	onSome(t, []string{"miniredis", "redis7-standalone", "valkey8-cluster", "redis8-sentinel", "no-tracking"}, func(t *testing.T, e *env) {
		network, holder, entry := newGate(), e.products(productConfig{LoadTimeout: time.Hour}), e.productEntry(1)
		client := e.pod(network.install)
		r := region(t, client, "product", productConfig{LeaseWait: time.Hour})
		seen := mustLookUp(t, holder, adapter.Miss, adapter.Absent)
		entry.change("SET", entry.envelope().Token+"holder,99999999999999;", "KEEPTTL")

		reads := func() int { return network.countSent("\r\nMGET\r\n") }
		network.sentDuring(func() {
			waiter := fetchAsync(t.Context(), r, 1, failingLoad)
			if client.Stats().Nodes[0].Tracking {
				poll.Await(t, "the waiter has asked for a push", func() bool { return reads() >= 2 })
				time.Sleep(150 * time.Millisecond)
				require.Equal(t, 2, reads())
			} else {
				poll.Await(t, "the waiter polls", func() bool { return reads() > 10 })
			}
			mustRecord(t, holder, seen, 10000, adapter.OnlyIfAbsent, fencecache.FillStored)
			mustGive(t, waiter, 10000, fencecache.OutcomeHit)
		})
	})
}

func TestAWaiterLoadsWhenTheLeaseEndsWithoutAFill(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		network, writer := newGate(), e.products(productConfig{})
		patient := productConfig{LoadTimeout: time.Hour}
		r := e.products(patient, network.install, longTimeout)
		for name, end := range map[string]func(holder *fencecache.Client) error{
			"key invalidated":    func(*fencecache.Client) error { return writer.Invalidate(t.Context(), 1) },
			"region invalidated": func(*fencecache.Client) error { return writer.InvalidateRegion(t.Context()) },
			"holder closed":      (*fencecache.Client).Close,
		} {
			db, holder := pricedSource(), e.pod()
			require.NoError(t, writer.Invalidate(t.Context(), 1))
			holdRead(t, region(t, holder, "product", patient), 1, db)
			looked := network.holdRepliesTo("MGET")
			waiter := fetchAsync(t.Context(), r, 1, db.load)
			mustArrive(t, looked.caught)
			looked.release()

			db.commit(1, 12000)
			require.NoError(t, end(holder), name)
			require.True(t, mustGive(t, waiter, 12000, fencecache.OutcomeLoaded).Stored, name)
		}
	})
}

func TestWaitingForAnotherPodIsBoundedOrOff(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		db, holder := pricedSource(), e.products(productConfig{LoadTimeout: time.Hour})
		for _, cfg := range []productConfig{
			{LeaseWait: 30 * time.Millisecond},
			{DisableLeaseWait: true, LoadTimeout: time.Hour},
			{DisableLease: true, LoadTimeout: time.Hour},
		} {
			require.NoError(t, holder.Invalidate(t.Context(), 1))
			stuck := holdRead(t, holder, 1, db)
			require.True(t, mustGive(t, fetchAsync(t.Context(), e.products(cfg), 1, db.load), 10000, fencecache.OutcomeLoaded).Stored)
			require.Equal(t, fencecache.FillSuperseded, mustArrive(t, stuck.finish()).Fill)
		}
	})
}

func TestPodsDoNotTakeTurnsForAnUncacheableKey(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		db, cfg := pricedSource(), productConfig{LoadTimeout: time.Hour}
		one, other := e.products(cfg), e.products(cfg)
		mustGive(t, fetchAsync(t.Context(), one, 1, loadWithTTL(db, 0)), 10000, fencecache.OutcomeLoaded)
		first, second := holdRead(t, one, 1, db), holdRead(t, other, 1, db)
		require.True(t, mustArrive(t, first.finish()).Stored)
		mustGive(t, second.finish(), 10000, fencecache.OutcomeLoaded)
	})
}

func TestWhenTheHolderShutsDownOneWaiterTakesOver(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		db, cfg, holder := pricedSource(), productConfig{LoadTimeout: time.Hour}, e.pod()
		holdRead(t, region(t, holder, "product", cfg), 1, pricedSource())
		var reads []<-chan fetched
		for range 4 {
			client := e.pod()
			reads = append(reads, fetchAsync(t.Context(), region(t, client, "product", cfg), 1, db.load))
			poll.Await(t, "the pod waits for the lease", func() bool { return productStats(client).LeasesContended == 1 })
		}
		require.NoError(t, holder.Shutdown(t.Context()))
		for _, read := range reads {
			require.EqualValues(t, 10000, mustArrive(t, read).Value.Price)
		}
		require.EqualValues(t, 1, db.loads.Load())
	})
}
