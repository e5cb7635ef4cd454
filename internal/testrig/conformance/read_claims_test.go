package conformance

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// replyDropper loses the replies to the next scripts that name an entry.
type replyDropper struct {
	entry string
	left  atomic.Int64
}

func (r *replyDropper) install(cfg *fencecache.Config) {
	cfg.Rueidis = func(o *rueidis.ClientOption) {
		o.DialCtxFn = func(ctx context.Context, addr string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
			c, err := dialer.DialContext(ctx, "tcp", addr)
			return &droppingConn{Conn: c, dropper: r}, err
		}
	}
}

type droppingConn struct {
	net.Conn
	dropper *replyDropper
	doomed  atomic.Bool
}

func (c *droppingConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(c.dropper.entry)) && !bytes.Contains(p, []byte("MGET")) && c.dropper.left.Add(-1) >= 0 {
		c.doomed.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *droppingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.doomed.Load() {
		time.Sleep(30 * time.Millisecond) // a connection that dies younger opens the breaker
		return 0, errGateCut
	}
	return n, err
}

// The connection resends a command once by itself, so it takes two lost replies to leave a claim indeterminate.
func TestAClaimWhoseReplyIsLostFindsItsOwnLease(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		for lost := int64(1); lost <= 2; lost++ {
			db, dropper := newSource(), &replyDropper{entry: e.productEntry(lost).name}
			db.commit(lost, 10000)
			client := e.pod(dropper.install)
			r := region(t, client, "product", productConfig{})
			fetchWith(t, r, -lost, gives(product{})) // Redis now has the scripts
			dropper.left.Store(lost)

			got := mustGive(t, fetchAsync(t.Context(), r, lost, db.load), 10000, fencecache.OutcomeLoaded)
			what, stats := fmt.Sprint(lost, " lost"), productStats(client)
			require.Negative(t, dropper.left.Load(), what)
			require.True(t, got.Stored, what)
			require.EqualValues(t, 1, db.loads.Load(), what)
			require.EqualValues(t, 2, stats.LeasesClaimed, what)
			require.Zero(t, stats.LeasesContended, "%s: it waited for its own lease", what)
		}
	})
}

// The leases are endless and never renewed, so each key has one push: that of its fill.
func TestABatchThatWaitsOnManyLeasesRereadsOnlyWhatChanged(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		const size = 50
		ids, holder, waiter := idRange(1, size), e.products(productConfig{}), newGatedPod(e, productConfig{LeaseWait: time.Hour})
		seen := map[int64]productLookup{}
		for _, id := range ids {
			var err error
			seen[id], err = holder.Adapter().Lookup(t.Context(), id)
			require.NoError(t, err)
			entry := e.productEntry(id)
			entry.do("SET", entry.envelope().Token+"holder,99999999999999;", "KEEPTTL")
		}

		keysRead := func() int { return waiter.gate.countSent(entryMark) }
		waiter.gate.sentDuring(func() {
			batch := make(chan map[int64]product, 1)
			go func() {
				rows, _ := waiter.GetOrLoadMany(t.Context(), ids, pricedAt(12000))
				batch <- rows
			}()
			poll.Await(t, "the batch has asked for pushes", func() bool { return keysRead() >= 2*size })
			want := map[int64]product{}
			for _, id := range ids {
				want[id] = product{ID: id, Price: 10000}
				before := keysRead()
				_, err := holder.Adapter().Record(t.Context(), seen[id].Token, want[id], adapter.OnlyIfAbsent)
				require.NoError(t, err)
				poll.Await(t, "the batch has looked again", func() bool { return keysRead() > before || len(batch) > 0 })
			}
			require.Equal(t, want, mustArrive(t, batch))
			require.LessOrEqual(t, keysRead(), 4*size)
		})
	})
}

// makeCold reads so many missing keys that the pod's next lookup is a claim.
func makeCold(t *testing.T, r *products) {
	t.Helper()
	for id := range int64(20) {
		fetchWith(t, r, -1-id, gives(product{}))
	}
}

func TestAClaimThatFailsStillFindsTheOutageCopy(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		pod := newGatedPod(e, productConfig{ServeDuringOutage: time.Minute})
		warm(t, pod.products, 1, pricedSource())
		makeCold(t, pod.products)
		pod.isolate()
		poll.Await(t, "the fence has lapsed", func() bool { return fetchWith(t, pod.products, 1, failingLoad).Outcome == fencecache.OutcomeOutageCopy })
	})
}

func TestAClaimThatAFullServerRefusesStillFindsTheStaleValue(t *testing.T) {
	t.Parallel()
	e := ownServer(t, testserver.Options{})
	r := e.products(productConfig{})
	e.staleProduct(r)
	makeCold(t, r)
	require.NoError(t, e.Nodes()[0].Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1").Error())

	mustGive(t, fetchAsync(t.Context(), r, 1, failingLoad), 10000, fencecache.OutcomeRefreshDeferred)
	missing, err := r.Adapter().Lookup(t.Context(), 2)
	require.NoError(t, err)
	require.Equal(t, adapter.Unavailable, missing.Status)
	require.ErrorContains(t, missing.Err, "OOM")
}
