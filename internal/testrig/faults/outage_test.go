package faults

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
	"github.com/fencecache/fencecache/internal/testrig/testserver/proxy"
)

// crowd runs read on n goroutines at once, and returns how long the slowest took.
func crowd(n int, read func(i int)) time.Duration {
	var callers sync.WaitGroup
	gate := make(chan struct{})
	for i := range n {
		callers.Go(func() {
			<-gate
			read(i)
		})
	}
	began := time.Now()
	close(gate)
	callers.Wait()
	return time.Since(began)
}

func (w *world) network() (*proxy.Network, func(*settings)) {
	network, err := proxy.Start(w.servers.Addrs())
	w.must(err)
	w.Cleanup(network.Close)
	return network, func(s *settings) { s.client.Rueidis = network.Routes.Apply }
}

func TestAnOutageCostsOneTimeoutAndThenNone(t *testing.T) {
	t.Parallel()
	// The timeout is long, so that a busy machine cannot blur one timeout into two.
	const callers, commandTimeout = 3000, 3 * time.Second
	for name, outage := range map[string]func(*world, *proxy.Network) error{
		"frozen":   func(w *world, _ *proxy.Network) error { return w.primaryOf(0).Freeze(w.Context()) },
		"refusing": func(w *world, _ *proxy.Network) error { return w.primaryOf(0).Kill(w.Context()) },
		"silent":   func(_ *world, n *proxy.Network) error { n.Partition(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, start(t, testserver.Options{}))
			network, throughProxy := w.network()
			p := w.open(timeout(commandTimeout), func(s *settings) {
				if name == "silent" {
					throughProxy(s)
				}
			})
			p.warm(0)
			w.must(outage(w, network))

			read := func(i int) {
				result, err := p.Fetch(t.Context(), 1+i%1000, w.load)
				if assert.NoError(t, err) {
					assert.Equal(t, fencecache.OutcomeBypassed, result.Outcome)
					assert.EqualValues(t, 1, result.Value)
				}
			}
			assert.Less(t, crowd(callers, read), 2*commandTimeout)
			assert.False(t, p.client.Stats().Nodes[0].Up)
			assert.Less(t, crowd(callers, read), commandTimeout, "the breaker is open")
			assert.Equal(t, fencecache.OutcomeBypassed, p.read(0).Outcome, "the local copy cannot be confirmed")

			w.version.Add(1)
			require.ErrorIs(t, p.Invalidate(t.Context(), 0), fencecache.ErrNotApplied)
			network.Heal()
			w.must(w.servers.Heal(t.Context()))
			p.warm(0)
			assert.Zero(t, p.client.Stats().PendingInvalidations)
		})
	}
}

func TestOpenWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	for _, topology := range []testserver.Topology{testserver.Standalone, testserver.Cluster, testserver.Sentinel} {
		t.Run(string(topology), func(t *testing.T) {
			servers := start(t, testserver.Options{Topology: topology})
			for name, stop := range map[string]func(*testserver.Node, context.Context) error{
				"frozen": (*testserver.Node).Freeze, "dead": (*testserver.Node).Kill,
			} {
				t.Run(name, func(t *testing.T) {
					w := newWorld(t, servers)
					for _, node := range append(servers.Sentinels(), servers.Nodes()...) {
						w.must(stop(node, t.Context()))
					}
					p := w.open(timeout(200 * time.Millisecond))
					assert.Equal(t, fencecache.OutcomeBypassed, p.read(0).Outcome)
					require.ErrorIs(t, p.Invalidate(t.Context(), 0), fencecache.ErrNotApplied)

					w.must(servers.Heal(t.Context()))
					p.warm(firstKeys(12)...)
				})
			}
		})
	}
}

func TestOpenRefusesAWrongPasswordWithoutShowingIt(t *testing.T) {
	t.Parallel()
	const wrong = "not-the-password"
	for _, topology := range []testserver.Topology{testserver.Standalone, testserver.Cluster, testserver.Sentinel} {
		t.Run(string(topology), func(t *testing.T) {
			servers := start(t, testserver.Options{Topology: topology, Password: "the-password"})
			u, err := url.Parse(servers.URL)
			require.NoError(t, err)
			u.User = url.UserPassword("", wrong)
			for text, cause := range map[string]string{
				u.String(): "WRONGPASS",
				"redis://:" + wrong + "@" + u.Host + ":port": "URL",
			} {
				_, err := fencecache.Open(t.Context(), defaults(text, "test:password").client)
				require.ErrorContains(t, err, cause)
				assert.NotContains(t, err.Error(), wrong)
			}
		})
	}
}

// slowSource holds its callers until it is opened, and notes how many it had at once.
type slowSource struct {
	open                 chan struct{}
	calls, inside, crest atomic.Int64
}

func (s *slowSource) load(context.Context, int) (int64, error) {
	s.calls.Add(1)
	inside := s.inside.Add(1)
	defer s.inside.Add(-1)
	for crest := s.crest.Load(); inside > crest && !s.crest.CompareAndSwap(crest, inside); {
		crest = s.crest.Load()
	}
	<-s.open
	time.Sleep(time.Millisecond)
	return 1, nil
}

func TestTheSourceStaysProtectedInAnOutage(t *testing.T) {
	t.Parallel()
	const callers, regionLimit, clientLimit = 400, 6, 10
	servers := start(t, testserver.Options{})
	require.NoError(t, servers.Nodes()[0].Kill(t.Context()))

	for _, tc := range []struct {
		name                 string
		regions, keys, crest int
	}{
		{"single-flight", 1, 1, 1},
		{"the region's bulkhead", 1, callers, regionLimit},
		{"the client's limit", 4, callers, clientLimit},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, servers)
			client := w.open(func(s *settings) { s.client.MaxConcurrentLoads = clientLimit }).client
			var regions []*fencecache.Region[int, int64]
			for _, name := range []string{"a", "b", "c", "d"}[:tc.regions] {
				region, err := fencecache.NewRegion(client, name,
					fencecache.RegionConfig[int, int64]{MaxConcurrentLoads: regionLimit, LoadTimeout: poll.Patience})
				w.must(err)
				regions = append(regions, region)
			}

			source := &slowSource{open: make(chan struct{})}
			var arrived atomic.Int64
			var readers sync.WaitGroup
			for i := range callers {
				readers.Go(func() {
					arrived.Add(1)
					_, err := regions[i%tc.regions].GetOrLoad(t.Context(), i%tc.keys, source.load)
					assert.NoError(t, err)
				})
			}
			poll.Await(w, "the source is at its limit", func() bool {
				return arrived.Load() == callers && source.inside.Load() >= int64(tc.crest)
			})
			close(source.open)
			readers.Wait()
			assert.EqualValues(t, tc.crest, source.crest.Load())
			assert.LessOrEqual(t, source.calls.Load(), int64(max(tc.keys, callers/10)))
		})
	}
}

func TestServeDuringOutage(t *testing.T) {
	t.Parallel()
	const grace = 4 * time.Second
	w := newWorld(t, start(t, testserver.Options{}))
	p := w.open(func(s *settings) { s.region.ServeDuringOutage = grace })
	p.warm(0, 1)
	w.must(w.primaryOf(0).Kill(t.Context()))
	loads := w.loads.Load()

	poll.Await(w, "the fence has lapsed", func() bool { return p.read(0).Outcome != fencecache.OutcomeHit })
	result := p.read(0)
	assert.Equal(t, fencecache.OutcomeOutageCopy, result.Outcome)
	assert.Equal(t, fencecache.TierLocal, result.Tier)
	assert.Equal(t, loads, w.loads.Load())
	assert.Equal(t, fencecache.OutcomeBypassed, p.read(2).Outcome, "it has no copy")

	require.Error(t, p.Invalidate(t.Context(), 1))
	assert.Equal(t, fencecache.OutcomeBypassed, p.read(1).Outcome, "the pod's own invalidation counts")

	poll.Await(w, "the stated time is over", func() bool { return p.read(0).Outcome == fencecache.OutcomeBypassed })
	w.must(w.servers.Heal(t.Context()))
	poll.Await(w, "caching has resumed", func() bool { return p.read(0).Outcome == fencecache.OutcomeHit })
}
