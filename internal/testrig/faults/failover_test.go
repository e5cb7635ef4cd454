package faults

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// resurrect caches key 0, changes it, and has the fault bring the old entry back.
func (w *world) resurrect(announce announcement, prepare func(primary *testserver.Node) (fault func() *testserver.Node)) (reader *pod) {
	w.Helper()
	reader, writer := w.open(), w.open()
	reader.warm(0)
	primary := w.primaryOf(0)
	old, err := primary.Do(w.Context(), "GET", w.entry(0)).ToString()
	w.must(err)

	fault := prepare(primary)
	writer.write(announce, 0)
	successor := fault()
	poll.Await(w, "Redis holds the old entry again", func() bool {
		back, _ := successor.Do(w.Context(), "GET", w.entry(0)).ToString()
		return back == old
	})
	return reader
}

func (w *world) restoreSnapshot(primary *testserver.Node) func() *testserver.Node {
	w.must(primary.Snapshot(w.Context()))
	return func() *testserver.Node {
		w.must(primary.Kill(w.Context()))
		w.must(primary.Start(w.Context()))
		return primary
	}
}

func (w *world) promoteLaggard(primary *testserver.Node) func() *testserver.Node {
	w.must(w.servers.WaitHealthy(w.Context()))
	replica, err := w.servers.ReplicaOf(w.Context(), primary)
	w.must(err)
	w.must(replica.CutOff(w.Context()))
	return func() *testserver.Node {
		w.must(w.servers.Promote(w.Context(), replica))
		w.must(w.servers.Heal(w.Context()))
		return replica
	}
}

func TestAnOldSnapshotUndoesNoInvalidation(t *testing.T) {
	t.Parallel()
	for _, engine := range []testserver.Engine{testserver.Redis7, testserver.Redis8, testserver.Valkey8} {
		t.Run(string(engine), func(t *testing.T) {
			servers := start(t, testserver.Options{Engine: engine})
			for name, announce := range announcements {
				t.Run(name, func(t *testing.T) {
					w := newWorld(t, servers)
					w.resurrect(announce, w.restoreSnapshot).warm(0)
					w.open().warm(0)
				})
			}
		})
	}
}

func TestFailoverUndoesNoInvalidation(t *testing.T) {
	t.Parallel()
	for _, topology := range []testserver.Topology{testserver.Cluster, testserver.Sentinel} {
		t.Run(string(topology), func(t *testing.T) {
			servers := start(t, testserver.Options{Topology: topology})
			for _, name := range []string{"Invalidate", "InvalidateTag"} {
				t.Run(name, func(t *testing.T) {
					w := newWorld(t, servers)
					w.resurrect(announcements[name], w.promoteLaggard).warm(0)
					w.open().warm(0)
				})
			}
		})
	}
}

// Without INFO one primary cannot be told from another. This pins the limit that docs/faults.md states.
func TestWithInfoDeniedAnOldSnapshotBringsTheValueBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, start(t, testserver.Options{DenyInfo: true}))
	w.resurrect(announcements["Invalidate"], w.restoreSnapshot)

	p := w.open()
	got, err := p.GetOrLoad(t.Context(), 0, w.load)
	w.must(err)
	assert.EqualValues(t, 1, got)
	w.must(p.InvalidateRegion(t.Context()))
	p.warm(0)
}

func TestADemotedPrimaryServesNothingOld(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]testserver.Options{
		"plain": {}, "INFO denied": {DenyInfo: true}, "tracking denied": {DenyTracking: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, start(t, opts))
			p, node := w.open(), w.primaryOf(0)
			poll.Await(w, "the key is cached", func() bool { return p.read(0).Outcome == fencecache.OutcomeHit })
			p.read(0)

			// Its new primary never answers, so the node keeps its data and sends no push.
			successor, err := net.Listen("tcp", "127.0.0.1:0")
			w.must(err)
			defer successor.Close()
			host, port, _ := net.SplitHostPort(successor.Addr().String())
			w.must(node.Do(t.Context(), "REPLICAOF", host, port).Error())

			// This stands for an invalidation on the successor, which takes the fence to return.
			w.version.Add(1)
			awaitFence()
			for range 20 {
				assert.Equal(t, fencecache.OutcomeBypassed, p.read(0).Outcome)
			}
			assert.Equal(t, fencecache.OutcomeBypassed, w.open().read(0).Outcome)
			require.Error(t, p.Invalidate(t.Context(), 0))

			w.must(node.Do(t.Context(), "REPLICAOF", "NO", "ONE").Error())
			poll.Await(w, "caching has resumed", func() bool { return p.read(0).Outcome == fencecache.OutcomeHit })
		})
	}
}

func TestAGracefulClusterFailoverFailsNoCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, startSteadyCluster(t, testserver.Valkey8))
	stop := w.underLoad()
	for range 3 {
		_, err := w.servers.Failover(t.Context(), w.primaryOf(0))
		w.must(err)
	}
	stop()
}
