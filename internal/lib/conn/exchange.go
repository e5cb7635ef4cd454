package conn

import (
	"slices"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// A reply this long after the last probe leaves time for the server to have
// been demoted and refilled from another, so it is confirmed once more.
const lateReply = 10 * fence.Width

// exchange sends ops as one pipeline and fills in their replies.
//
// A read counts only if the server was the primary within the fence: an
// invalidation that a successor confirms after that cannot have returned yet.
// So a probe rides along whenever the last one is getting old.
func (c *lane) exchange(ops []*Op) {
	stamp := &Stamp{Fence: c.fence.Load(), Sent: mono.Now(), View: c.view.Load()}
	var reads, confirm bool
	var size int
	for _, op := range ops {
		op.Err, op.Stamp, op.Now, op.route.link = nil, stamp, 0, c.link
		reads = reads || op.Command.Reads
		confirm = confirm || op.Command == Confirm
		size += op.size()
	}
	probe := confirm || reads && stamp.Sent.Sub(stamp.Confirmed) > fence.Ahead

	var room [4]merged
	groups := merge(ops, c.link.node.pool.cluster.Load(), room[:0])
	groups = slices.DeleteFunc(groups, func(g merged) bool { return g.ops[0].Command == Confirm })
	missing, err := c.roundTrip(groups, stamp, size, probe, false)
	if len(missing) > 0 {
		_, err = c.roundTrip(missing, stamp, size, reads, true)
	}
	late := reads && !probe && mono.Now().Sub(stamp.Confirmed) > lateReply && c.link.ctx.Err() == nil
	if late || redirected(err) || code(err) == "NOSCRIPT" {
		if err = c.probe(); redirected(err) {
			err = errUnconfirmed // the redirect is for the probe's slot, not the ops'
		}
	}

	stamp.View = c.view.Load()
	now := stamp.Latest(mono.Now())
	for i, op := range ops {
		if err != nil && op.Err == nil && op.Command.Reads {
			fail(ops[i:i+1], err, false)
			op.Uncertain = true
		}
		if op.Now == 0 {
			op.Now = now
		}
	}
}

// roundTrip returns the groups whose script Redis does not have, and the probe's error.
func (c *lane) roundTrip(groups []merged, stamp *Stamp, size int, probe, load bool) (missing []merged, err error) {
	pipeline := make([]rueidis.Completed, 0, len(groups)+1)
	for i := range groups {
		pipeline = groups[i].appendTo(pipeline, c, stamp, load)
	}
	var p probing
	if probe {
		p = c.startProbe()
		pipeline = append(pipeline, c.probeCommand(p, load))
	}
	results := c.send(c.link.node.pool.timeout, size, pipeline...)
	if probe {
		err = c.finishProbe(p, results[len(results)-1])
	}
	for _, g := range groups {
		failure := g.split(results, stamp)
		switch {
		case failure == nil:
		case code(failure) == "NOSCRIPT" && !load:
			missing = append(missing, g)
		default:
			fail(g.ops, failure, true)
			if !Refused(failure) || outOfService(failure) {
				c.link.kill(failure)
			}
		}
	}
	return missing, err
}
