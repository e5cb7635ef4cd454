package faults

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

const (
	secret     = "the fault tests' secret"
	regionName = "rows"
	// lenientTimeout keeps a busy machine from passing for a fault.
	lenientTimeout = 5 * time.Second
)

var namespaces atomic.Int64

// world is a source of versioned rows, and a namespace of its own on some servers.
type world struct {
	*testing.T
	servers   *testserver.Deployment
	namespace string
	// version is that of every row, and so also its value.
	version atomic.Int64
	loads   atomic.Int64
}

func newWorld(t *testing.T, servers *testserver.Deployment) *world {
	t.Helper()
	w := &world{T: t, servers: servers, namespace: "test:faults" + strconv.FormatInt(namespaces.Add(1), 10)}
	w.version.Store(1)
	return w
}

func start(t *testing.T, opts testserver.Options) *testserver.Deployment {
	t.Helper()
	opts.HostNetwork = true
	return testserver.New(t, opts)
}

// startSteadyCluster starts a Cluster that does not fail over by itself.
func startSteadyCluster(t *testing.T, engine testserver.Engine) *testserver.Deployment {
	t.Helper()
	servers := start(t, testserver.Options{Engine: engine, Topology: testserver.Cluster})
	for _, node := range servers.Nodes() {
		require.NoError(t, node.Do(t.Context(), "CONFIG", "SET", "cluster-replica-no-failover", "yes").Error())
	}
	return servers
}

func (w *world) load(context.Context, int) (int64, error) {
	w.loads.Add(1)
	return w.version.Load(), nil
}

// entry is a key's name in Redis.
func (w *world) entry(key int) string {
	region := keys.NewSpace(w.namespace, []byte(secret), 1).Region(regionName)
	return region.Entry(region.Digest([]byte(strconv.Itoa(key))))
}

func (w *world) primaryOf(key int) *testserver.Node {
	node, err := w.servers.PrimaryOf(w.Context(), w.entry(key))
	require.NoError(w, err)
	return node
}

// otherPrimary returns a primary that is none of those given.
func (w *world) otherPrimary(not ...*testserver.Node) *testserver.Node {
	primaries, err := w.servers.Primaries(w.Context())
	require.NoError(w, err)
	return slices.DeleteFunc(primaries, func(n *testserver.Node) bool { return slices.Contains(not, n) })[0]
}

func (w *world) must(err error) {
	w.Helper()
	require.NoError(w, err)
}

type settings struct {
	client fencecache.Config
	region fencecache.RegionConfig[int, int64]
}

func defaults(url, namespace string) settings {
	return settings{
		client: fencecache.Config{
			URL: url, Namespace: namespace, Secret: []byte(secret),
			CommandTimeout: lenientTimeout, Logger: slog.New(slog.DiscardHandler),
		},
		region: fencecache.RegionConfig[int, int64]{
			SoftTTL: time.Hour, LoadTimeout: poll.Patience,
			Revision: func(version int64) int64 { return version },
			Tags:     func(int) []string { return []string{"all"} },
		},
	}
}

func timeout(d time.Duration) func(*settings) {
	return func(s *settings) { s.client.CommandTimeout = d }
}

// pod is a client with one region.
type pod struct {
	*fencecache.Region[int, int64]
	world  *world
	client *fencecache.Client
}

func (w *world) open(changes ...func(*settings)) *pod {
	w.Helper()
	s := defaults(w.servers.URL, w.namespace)
	for _, change := range changes {
		change(&s)
	}
	client, err := fencecache.Open(w.Context(), s.client)
	w.must(err)
	w.Cleanup(func() { _ = client.Close() })
	region, err := fencecache.NewRegion(client, regionName, s.region)
	w.must(err)
	return &pod{Region: region, world: w, client: client}
}

// read requires the source's present version, so the last write must have been announced.
func (p *pod) read(key int) fencecache.Result[int64] {
	w := p.world
	w.Helper()
	result, err := p.Fetch(w.Context(), key, w.load)
	w.must(err)
	require.Equal(w, w.version.Load(), result.Value, "key %d came from %v as %v", key, result.Tier, result.Outcome)
	return result
}

// warm reads keys until each comes from a local copy, and checks every read on the way.
func (p *pod) warm(keys ...int) {
	p.world.Helper()
	for _, key := range keys {
		poll.Await(p.world, "the key has a local copy", func() bool { return p.read(key).Tier == fencecache.TierLocal })
	}
}

// announcement is a way to tell the cache that a key has a new version.
type announcement func(ctx context.Context, p *pod, key int, version int64) error

var announcements = map[string]announcement{
	"Invalidate":       func(ctx context.Context, p *pod, key int, _ int64) error { return p.Invalidate(ctx, key) },
	"InvalidateTag":    func(ctx context.Context, p *pod, _ int, _ int64) error { return p.InvalidateTag(ctx, "all") },
	"InvalidateRegion": func(ctx context.Context, p *pod, _ int, _ int64) error { return p.InvalidateRegion(ctx) },
	"InvalidateBefore": func(ctx context.Context, p *pod, key int, version int64) error {
		return p.InvalidateBefore(ctx, key, version)
	},
	"SetIfNewer": func(ctx context.Context, p *pod, key int, version int64) error {
		_, err := p.SetIfNewer(ctx, key, version)
		return err
	},
}

// write commits a new version and requires that announcing it succeeds.
func (p *pod) write(announce announcement, key int) {
	p.world.Helper()
	p.world.must(announce(p.world.Context(), p, key, p.world.version.Add(1)))
}

// requireFloor shows that a source which is one version behind is refused.
func (p *pod) requireFloor(key int) {
	w := p.world
	w.Helper()
	var calls atomic.Int64
	got, err := p.GetOrLoad(w.Context(), key, func(context.Context, int) (int64, error) {
		if calls.Add(1) == 1 {
			return w.version.Load() - 1, nil
		}
		return w.version.Load(), nil
	})
	w.must(err)
	assert.Equal(w, w.version.Load(), got)
}

func firstKeys(n int) []int {
	keys := make([]int, n)
	for i := range keys {
		keys[i] = i
	}
	return keys
}
