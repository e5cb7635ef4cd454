package conformance

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/testserver/proxy"
)

func TestAbandonedReadsAreNotSent(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		const abandoned = 100
		pod := newGatedPod(e, productConfig{DisableNearCache: true}, longTimeout)
		fetch(t, pod.products, 1, pricedSource())
		// A deadline nearer than the command timeout sends a read through the queue.
		readWithin := func(limit time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			_, err := pod.Fetch(ctx, 1, failingLoad)
			return err
		}
		sent := pod.gate.sentDuring(func() {
			hold := pod.gate.holdReplies()
			for range abandoned {
				require.ErrorIs(t, readWithin(time.Millisecond), context.DeadlineExceeded)
			}
			hold.release()
			require.NoError(t, readWithin(longCommandTimeout-time.Second))
		})
		require.Less(t, strings.Count(sent, entryMark), abandoned/10, "only the first few find the connection free")
	})
}

// Each reply comes in time, so the breaker stays closed, but the queue holds many timeouts of work.
func TestASlowNodeShedsWhatHasQueuedForATimeout(t *testing.T) {
	serially(t, []string{"redis7-standalone"}, func(t *testing.T, e *env) {
		const (
			timeout          = time.Second
			batches, size    = 16, 1000
			cached, atSource = 10000, 12000
		)
		network, err := proxy.Start(e.Addrs())
		require.NoError(t, err)
		t.Cleanup(network.Close)
		ids := idRange(1, size)
		countPrices(t, e.products(productConfig{}), ids, cached)
		client := e.pod(func(c *fencecache.Config) { c.CommandTimeout, c.Rueidis = timeout, network.Routes.Apply })
		r := region(t, client, "product", productConfig{DisableNearCache: true})
		require.Equal(t, map[int64]int{cached: size}, countPrices(t, r, ids, atSource))

		network.Delay(timeout * 2 / 5)
		var callers sync.WaitGroup
		var answered atomic.Int64
		for range batches {
			callers.Go(func() {
				rows, err := r.GetOrLoadMany(t.Context(), ids, pricedAt(atSource))
				if assert.NoError(t, err) {
					answered.Add(int64(len(rows)))
				}
			})
		}
		callers.Wait()
		require.EqualValues(t, batches*size, answered.Load())
		require.Positive(t, productStats(client).Results[fencecache.TierSource][fencecache.OutcomeBypassed])
		require.NoError(t, client.Stats().Nodes[0].Err)
		require.Equal(t, int64(cached), fetchWith(t, r, 1, failingLoad).Value.Price, "no backlog is left")
	})
}
