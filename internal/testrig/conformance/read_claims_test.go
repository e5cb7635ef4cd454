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
)

// replyThief loses the replies to the next scripts that name an entry.
type replyThief struct {
	entry string
	left  atomic.Int64
}

func (r *replyThief) install(cfg *fencecache.Config) {
	cfg.Rueidis = func(o *rueidis.ClientOption) {
		o.DialCtxFn = func(ctx context.Context, addr string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
			c, err := dialer.DialContext(ctx, "tcp", addr)
			return &robbedConn{Conn: c, thief: r}, err
		}
	}
}

type robbedConn struct {
	net.Conn
	thief  *replyThief
	doomed atomic.Bool
}

func (c *robbedConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(c.thief.entry)) && !bytes.Contains(p, []byte("MGET")) && c.thief.left.Add(-1) >= 0 {
		c.doomed.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *robbedConn) Read(p []byte) (int, error) {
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
			db, thief := newSource(), &replyThief{entry: e.productEntry(lost).name}
			db.commit(lost, 10000)
			client := e.pod(thief.install)
			r := region(t, client, "product", productConfig{})
			writeFetch(t, r, -lost, writeGives(product{})) // Redis now has the scripts
			thief.left.Store(lost)

			got := mustGive(t, fetchAsync(t.Context(), r, lost, db.load), 10000, fencecache.OutcomeLoaded)
			what, stats := fmt.Sprint(lost, " lost"), productStats(client)
			require.Negative(t, thief.left.Load(), what)
			require.True(t, got.Stored, what)
			require.EqualValues(t, 1, db.loads.Load(), what)
			require.EqualValues(t, 2, stats.LeasesClaimed, what)
			require.Zero(t, stats.LeasesContended, "%s: it waited for its own lease", what)
		}
	})
}

// The leases are endless and never renewed, so each key has one push: that of its fill.
func TestABatchThatWaitsOnManyLeasesRereadsOnlyWhatChanged(t *testing.T) {
	onSome(t, writeOneServer, func(t *testing.T, e *env) {
		const size = 50
		ids, holder, waiter := writeIDs(1, size), e.products(productConfig{}), newWritePod(e, productConfig{LeaseWait: time.Hour})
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
				rows, _ := waiter.GetOrLoadMany(t.Context(), ids, writePriced(12000))
				batch <- rows
			}()
			mustBecome(t, "the batch has asked for pushes", func() bool { return keysRead() >= 2*size })
			want := map[int64]product{}
			for _, id := range ids {
				want[id] = product{ID: id, Price: 10000}
				before := keysRead()
				_, err := holder.Adapter().Record(t.Context(), seen[id].Token, want[id], adapter.OnlyIfAbsent)
				require.NoError(t, err)
				mustBecome(t, "the batch has looked again", func() bool { return keysRead() > before || len(batch) > 0 })
			}
			require.Equal(t, want, mustArrive(t, batch))
			require.LessOrEqual(t, keysRead(), 4*size)
		})
	})
}
