package conn

import (
	"net"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// route is the way by which an op reaches Redis.
type route struct {
	node     *node
	link     *link // nil if the op was never sent, or the node is connecting
	unmerged bool  // as a command of its own
	asking   bool  // to a node that is importing the op's slot
}

// reroute decides on a failed op by one rule: it is sent again if it now has
// another route, and there is time to take it.
func (p *Pool) reroute(op *Op, started mono.Time) bool {
	failed := op.route
	p.learn(op)
	// A Cluster node that has just become a replica has a successor, which an invalidation waits for.
	successorDue := p.cluster.Load() && op.Command.OneKey && (code(op.Err) == "READONLY" || code(op.Err) == "MOVED")
	for {
		next, usable := p.routeOf(op)
		age := mono.Now().Sub(started)
		if usable && next != failed {
			// Only a quick silence is worth a second one from the same server, so that a caller waits about one timeout.
			return Refused(op.Err) || age < p.timeout/4 || age < p.timeout && next.node != failed.node
		}
		if !successorDue || next.node != failed.node || age >= p.timeout || !tasks.Sleep(p.group.Context(), minRefreshGap/4) {
			return false
		}
		p.refreshSoon()
	}
}

// learn changes the routes, or the op's own, as its error says.
func (p *Pool) learn(op *Op) {
	op.route.asking = false
	switch kind := code(op.Err); {
	case kind == "" || op.route.link == nil || outOfService(op.Err):
	case kind == "MOVED" && p.cluster.Load():
		p.moved(op)
	case kind == "ASK" && op.Command.OneKey && op.route.unmerged:
		op.route.node, op.route.asking = p.nodeAt(p.redirectTarget(op)), true
	case op.Command.OneKey: // merged keys fail together while their slot migrates
		op.route.unmerged = true
	}
}

// routeOf is the route that the op would take now, and whether its node may be tried.
func (p *Pool) routeOf(op *Op) (next route, usable bool) {
	if next = op.route; !next.asking {
		p.mu.Lock() // a change of routes in progress may be the very cause
		next.node = p.routes.Load().nodes[op.Shard]
		p.mu.Unlock()
	}
	if next.node == nil {
		return next, false
	}
	state := next.node.current()
	next.link = state.link
	return next, state.err == nil
}

// redirectTarget reads the address from "MOVED slot address" or "ASK slot address".
func (p *Pool) redirectTarget(op *Op) string {
	text := op.Err.Error()
	target := text[strings.LastIndexByte(text, ' ')+1:]
	colon := max(strings.LastIndexByte(target, ':'), 0)
	return joinAddress(target[:colon], strings.TrimPrefix(target[colon:], ":"), op.route.node.addr)
}

// joinAddress builds a node's address. An empty host means that of the node which named it.
func joinAddress(host, port, namedBy string) string {
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(namedBy)
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
}
