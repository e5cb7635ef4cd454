package conformance

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/testlog"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// server is a deployment that all tests share, each in a namespace of its own.
type server struct {
	name    string
	options testserver.Options

	once       sync.Once
	deployment *testserver.Deployment
	err        error
}

var servers = func() []*server {
	all := []*server{{name: "miniredis", options: testserver.Options{Engine: testserver.Miniredis}}}
	for _, engine := range []testserver.Engine{testserver.Redis7, testserver.Redis8, testserver.Valkey8} {
		for _, topology := range []testserver.Topology{testserver.Standalone, testserver.Cluster, testserver.Sentinel} {
			all = append(all, &server{
				name:    string(engine) + "-" + string(topology),
				options: testserver.Options{Engine: engine, Topology: topology},
			})
		}
	}
	return append(all,
		&server{name: "tls", options: testserver.Options{TLS: true}},
		&server{name: "acl", options: testserver.Options{Topology: testserver.Cluster, ACL: true}},
		&server{name: "no-tracking", options: testserver.Options{DenyTracking: true}},
		&server{name: "no-info", options: testserver.Options{DenyInfo: true}},
	)
}()

func TestMain(m *testing.M) {
	m.Run()
	for _, s := range servers {
		if s.deployment != nil {
			_ = s.deployment.Close()
		}
	}
}

// env is one test's namespace on one server.
type env struct {
	*testserver.Deployment
	t         *testing.T
	namespace string
}

// each runs test on every server, in parallel.
func each(t *testing.T, test func(t *testing.T, e *env)) {
	t.Helper()
	inParallel(t, servers, test)
}

// onSome is each for the named servers only.
func onSome(t *testing.T, names []string, test func(t *testing.T, e *env)) {
	t.Helper()
	inParallel(t, serversNamed(t, names), test)
}

// serially is onSome for a test that fills the process with work, and would make the commands of others time out.
func serially(t *testing.T, names []string, test func(t *testing.T, e *env)) {
	t.Helper()
	for _, s := range serversNamed(t, names) {
		t.Run(s.name, func(t *testing.T) { test(t, s.newEnv(t)) })
	}
}

// onOne is for tests that need a real server, of any kind.
func onOne(t *testing.T, test func(t *testing.T, e *env)) {
	t.Helper()
	onSome(t, []string{"redis7-standalone"}, test)
}

// onTwo is for heavy tests, and for those whose subject is in the process.
func onTwo(t *testing.T, test func(t *testing.T, e *env)) {
	t.Helper()
	onSome(t, []string{"miniredis", "redis7-standalone"}, test)
}

// onThree is onTwo and a Cluster.
func onThree(t *testing.T, test func(t *testing.T, e *env)) {
	t.Helper()
	onSome(t, []string{"miniredis", "redis7-standalone", "valkey8-cluster"}, test)
}

// topologies has a server of each topology, and miniredis.
var topologies = []string{"miniredis", "redis7-standalone", "redis8-cluster", "valkey8-sentinel"}

func serversNamed(t *testing.T, names []string) []*server {
	t.Helper()
	chosen := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return !slices.Contains(names, s.name) })
	require.Len(t, chosen, len(names), "unknown server among %v", names)
	return chosen
}

func inParallel(t *testing.T, chosen []*server, test func(t *testing.T, e *env)) {
	t.Helper()
	t.Parallel()
	for _, s := range chosen {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s.newEnv(t))
		})
	}
}

// newEnv starts the server for the first test that asks.
func (s *server) newEnv(t *testing.T) *env {
	t.Helper()
	s.once.Do(func() { s.deployment, s.err = testserver.Start(context.Background(), s.options) })
	testserver.RequireStarted(t, s.err)
	return &env{Deployment: s.deployment, t: t, namespace: "test:" + rand.Text()}
}

// ownServer is for a test that changes or fills the whole server.
func ownServer(t *testing.T, options testserver.Options) *env {
	t.Helper()
	return &env{Deployment: testserver.New(t, options), t: t, namespace: "test:shop:catalog"}
}

// config is a pod's config, with the default CommandTimeout on every real server.
func (e *env) config() fencecache.Config {
	cfg := fencecache.Config{
		URL: e.URL, Namespace: e.namespace, Secret: []byte("a secret for the tests"),
		Logger: slog.New(slog.DiscardHandler),
		Rueidis: func(o *rueidis.ClientOption) {
			if e.TLSConfig != nil {
				o.TLSConfig = e.TLSConfig
			}
		},
	}
	// Miniredis builds a Lua interpreter for each script, under one lock. With the race detector, one batch really
	// takes it longer than the default.
	if e.Miniredis != nil {
		longTimeout(&cfg)
	}
	return cfg
}

const longCommandTimeout = 10 * time.Second

// longTimeout is for a pod whose replies the test holds back, or that moves huge amounts of data.
func longTimeout(cfg *fencecache.Config) { cfg.CommandTimeout = longCommandTimeout }

func logTo(log *testlog.Buffer) func(*fencecache.Config) {
	return func(cfg *fencecache.Config) { cfg.Logger = log.Logger() }
}

// pod opens a client that is closed with the test. A failed test prints its log, which shows a timeout.
func (e *env) pod(changes ...func(*fencecache.Config)) *fencecache.Client {
	e.t.Helper()
	cfg := e.config()
	cfg.Logger = testlog.New(e.t).Logger()
	for _, change := range changes {
		change(&cfg)
	}
	client, err := fencecache.Open(e.t.Context(), cfg)
	require.NoError(e.t, err)
	e.t.Cleanup(func() { _ = client.Close() })
	return client
}

func region[K comparable, V any](t *testing.T, client *fencecache.Client, name string, cfg fencecache.RegionConfig[K, V]) *fencecache.Region[K, V] {
	t.Helper()
	r, err := fencecache.NewRegion(client, name, cfg)
	require.NoError(t, err)
	return r
}

// product is the value of most tests.
type product struct {
	ID       int64
	Price    int64
	Revision int64
}

type (
	products      = fencecache.Region[int64, product]
	productConfig = fencecache.RegionConfig[int64, product]
)

var (
	tagged  = productConfig{Tags: func(int64) []string { return []string{"shop"} }}
	revised = productConfig{Revision: func(p product) int64 { return p.Revision }, Tags: tagged.Tags}
)

// invalidations are the ways to invalidate product 1, in a region with the config tagged.
var invalidations = map[string]func(context.Context, *products) error{
	"key":    func(ctx context.Context, r *products) error { return r.Invalidate(ctx, 1) },
	"tag":    func(ctx context.Context, r *products) error { return r.InvalidateTag(ctx, "shop") },
	"region": func(ctx context.Context, r *products) error { return r.InvalidateRegion(ctx) },
}

func productStats(client *fencecache.Client) fencecache.RegionStats {
	return client.Stats().Regions["product"]
}

// products opens the region "product" on a new pod.
func (e *env) products(cfg productConfig, changes ...func(*fencecache.Config)) *products {
	e.t.Helper()
	return region(e.t, e.pod(changes...), "product", cfg)
}
