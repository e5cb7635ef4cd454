package conn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

var (
	errNoPrimary    = fmt.Errorf("%w: no primary serves the slot", ErrBreakerOpen)
	errLeftTopology = errors.New("no longer a primary")
)

// addresses says where each shard lives; "" for nowhere.
type addresses [keys.Shards]string

func everywhere(addr string) *addresses {
	return (*addresses)(slices.Repeat([]string{addr}, keys.Shards))
}

// routes is never changed once it is published.
type routes struct {
	nodes [keys.Shards]*node
	err   error // why there are none
}

// moved points the op's shard at the node that a MOVED reply names.
func (p *Pool) moved(op *Op) {
	target := p.redirectTarget(op)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.addresses[op.Shard] == op.route.node.addr { // or else the reply is older than the routes
		next := p.addresses
		next[op.Shard] = target
		p.route(&next)
		p.refreshSoon()
	}
}

// nodeAt returns the node of an ASK reply, which may serve no shard yet.
func (p *Pool) nodeAt(addr string) *node {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nodes[addr] == nil {
		p.nodes[addr] = p.newNode(addr, nil)
	}
	return p.nodes[addr]
}

// adopt replaces the routes with a discovered view, and drops the nodes outside it.
func (p *Pool) adopt(next *addresses) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.route(next)
	for addr, n := range p.nodes {
		if len(*n.probeKeys.Load()) == 0 {
			n.stop(errLeftTopology)
			delete(p.nodes, addr)
		}
	}
}

func (p *Pool) route(next *addresses) {
	if *next == p.addresses || p.group.Context().Err() != nil {
		return
	}
	served := map[string][]string{}
	for shard, addr := range next {
		served[addr] = append(served[addr], p.probeKeys[shard])
	}
	delete(served, "")
	for addr, n := range p.nodes {
		probeKeys := served[addr]
		n.probeKeys.Store(&probeKeys)
	}
	for addr, probeKeys := range served {
		if p.nodes[addr] == nil {
			p.nodes[addr] = p.newNode(addr, probeKeys)
		}
	}

	var r routes
	for shard, addr := range next {
		r.nodes[shard] = p.nodes[addr]
		// Pushes about a shard end when it leaves a node.
		if old := p.nodes[p.addresses[shard]]; old != nil && old != r.nodes[shard] {
			if l := old.state.Load().link; l != nil {
				l.shared.retireFence()
			}
		}
	}
	p.addresses = *next
	p.routes.Store(&r)
}
