package conformance

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// Sets of servers for tests that need not run on all.
var (
	writeOneServer  = []string{"redis7-standalone"}
	writeTopologies = []string{"miniredis", "redis7-standalone", "redis8-cluster", "valkey8-sentinel"}
)

// writeOwnServer is for a test that changes or fills the whole server.
func writeOwnServer(t *testing.T, options testserver.Options) *env {
	t.Helper()
	return &env{Deployment: testserver.New(t, options), t: t, namespace: "test:shop:catalog"}
}

var writeRevised = productConfig{Revision: func(p product) int64 { return p.Revision }, Tags: tagged.Tags}

// writeAwait polls for a state that the library gives no signal of.
func writeAwait(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !reached(); time.Sleep(2 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

// writePod is a pod behind a gate, with the region "product".
type writePod struct {
	*products
	t      *testing.T
	client *fencecache.Client
	gate   *gate
}

func newWritePod(e *env, cfg productConfig, changes ...func(*fencecache.Config)) *writePod {
	e.t.Helper()
	p := &writePod{t: e.t, gate: newGate()}
	p.client = e.pod(append(slices.Clip(changes), p.gate.install)...)
	e.t.Cleanup(p.gate.restore)
	p.products = region(e.t, p.client, "product", cfg)
	return p
}

func (p *writePod) stats() fencecache.RegionStats { return p.client.Stats().Regions["product"] }

func (p *writePod) pending() int { return p.client.Stats().PendingInvalidations }

func (p *writePod) allNodesAre(up bool) bool {
	return !slices.ContainsFunc(p.client.Stats().Nodes, func(n fencecache.NodeStatus) bool { return n.Up != up })
}

// isolate cuts the pod off, and reads until it has noticed that of every node.
func (p *writePod) isolate() {
	p.t.Helper()
	p.gate.cut()
	var id int64
	writeAwait(p.t, "every breaker is open", func() bool {
		id--
		_, err := p.Adapter().Lookup(p.t.Context(), id)
		require.NoError(p.t, err)
		return p.allNodesAre(false)
	})
}

// rejoin restores the pod, and waits until its retries have landed and passed the fence.
func (p *writePod) rejoin() {
	p.t.Helper()
	p.gate.restore()
	writeAwait(p.t, "the retries have landed", func() bool { return p.pending() == 0 && p.allNodesAre(true) })
	require.NoError(p.t, p.Invalidate(p.t.Context(), -1))
}

// writeGives is a loader with a fixed answer.
func writeGives[V any](value V) func(context.Context, int64) (V, error) {
	return func(context.Context, int64) (V, error) { return value, nil }
}

func writeFetch[K comparable, V any](t *testing.T, r *fencecache.Region[K, V], key K, load func(context.Context, K) (V, error)) fencecache.Result[V] {
	t.Helper()
	result, err := r.Fetch(t.Context(), key, load)
	require.NoError(t, err)
	return result
}

// writeIDs returns first to last.
func writeIDs(first, last int64) (ids []int64) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

// writePriced is a batch loader that has every product at one price.
func writePriced(price int64) func(context.Context, []int64) (map[int64]product, error) {
	return func(_ context.Context, ids []int64) (map[int64]product, error) {
		rows := make(map[int64]product, len(ids))
		for _, id := range ids {
			rows[id] = product{ID: id, Price: price}
		}
		return rows, nil
	}
}

// writePrices reads products with a source at one price, and counts the answers by price.
func writePrices(t *testing.T, r *products, ids []int64, price int64) map[int64]int {
	t.Helper()
	rows, err := r.GetOrLoadMany(t.Context(), ids, writePriced(price))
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

// writeRedisKeys returns the namespace's keys that match a pattern, each with its node.
func writeRedisKeys(e *env, pattern string) map[string]rueidis.Client {
	e.t.Helper()
	primaries, err := e.Primaries(e.t.Context())
	require.NoError(e.t, err)
	found := map[string]rueidis.Client{}
	for _, node := range primaries {
		require.NoError(e.t, conn.Scan(e.t.Context(), node.Admin, e.namespace+":*"+pattern, func(names []string) error {
			for _, name := range names {
				found[name] = node.Admin
			}
			return nil
		}))
	}
	return found
}

// writeOnlyEntry returns the Redis text of the namespace's one entry.
func writeOnlyEntry(e *env) (text string) {
	e.t.Helper()
	entries := writeRedisKeys(e, ":hv1:"+strings.Repeat("?", 32))
	require.Len(e.t, entries, 1)
	for name, admin := range entries {
		var err error
		text, err = admin.Do(e.t.Context(), admin.B().Get().Key(name).Build()).ToString()
		require.NoError(e.t, err)
	}
	return text
}
