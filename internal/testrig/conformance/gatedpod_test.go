package conformance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// gatedPod is a pod behind a gate, with the region "product".
type gatedPod struct {
	*products
	t      *testing.T
	client *fencecache.Client
	gate   *gate
}

func newGatedPod(e *env, cfg productConfig, changes ...func(*fencecache.Config)) *gatedPod {
	e.t.Helper()
	p := &gatedPod{t: e.t, gate: newGate()}
	p.client = e.pod(append(slices.Clip(changes), p.gate.install)...)
	e.t.Cleanup(p.gate.restore)
	p.products = region(e.t, p.client, "product", cfg)
	return p
}

func (p *gatedPod) stats() fencecache.RegionStats { return productStats(p.client) }

func (p *gatedPod) pending() int { return p.client.Stats().PendingInvalidations }

func (p *gatedPod) allNodesAre(up bool) bool {
	return !slices.ContainsFunc(p.client.Stats().Nodes, func(n fencecache.NodeStatus) bool { return n.Up != up })
}

// isolate cuts the pod off, and reads until it has noticed that of every node.
func (p *gatedPod) isolate() {
	p.t.Helper()
	p.gate.cut()
	var id int64
	poll.Await(p.t, "every breaker is open", func() bool {
		id--
		_, err := p.Adapter().Lookup(p.t.Context(), id)
		require.NoError(p.t, err)
		return p.allNodesAre(false)
	})
}

// rejoin restores the pod, and waits until its retries have landed and passed the fence.
func (p *gatedPod) rejoin() {
	p.t.Helper()
	p.gate.restore()
	poll.Await(p.t, "the retries have landed", func() bool { return p.pending() == 0 && p.allNodesAre(true) })
	require.NoError(p.t, p.Invalidate(p.t.Context(), -1))
}
