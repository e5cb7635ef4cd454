package conn

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// A probe that names a migrating slot is tried again with the next shard.
const probeTries = 3

var (
	errNewPrimary  = errors.New("the server's replication id has changed")
	errUnconfirmed = errors.New("the node redirects its own slots")
)

// probing is a probe about to be sent.
type probing struct {
	sent  mono.Time
	fence *fence.Fence
	keys  []string
}

func (c *lane) startProbe() probing {
	return probing{fence: c.fence.Load(), sent: mono.Now(), keys: c.link.node.nextProbeKey()}
}

func (c *lane) probeCommand(p probing, load bool) rueidis.Completed {
	head := c.link.node.pool.probe.eval(load, len(p.keys))
	return c.client.B().Arbitrary(head[:]...).Args(p.keys...).Build()
}

// probe confirms the primary in a round trip of its own.
func (c *lane) probe() (err error) {
	for range probeTries {
		p := c.startProbe()
		err = c.finishProbe(p, c.send(c.link.node.pool.timeout, 0, c.probeCommand(p, true))[0])
		if !redirected(err) {
			break
		}
	}
	return err
}

// finishProbe renews the view and the fence. A server that is not the primary
// which the link was opened to ends the link.
func (c *lane) finishProbe(p probing, result rueidis.RedisResult) error {
	view, err := parseProbe(p.sent, result)
	switch {
	case code(err) == "MOVED":
		// Before 7.2, Redis drops the keys of a lost slot without a push.
		c.link.shared.retireFence()
		c.link.node.pool.refreshSoon()
		return err
	case redirected(err) || code(err) == "NOSCRIPT":
		return err
	case err == nil:
		if old := c.view.Load(); old != nil && old.Primary != view.Primary {
			err = errNewPrimary
		}
	}
	if err != nil {
		c.link.kill(err)
		return err
	}
	c.view.Store(view)
	if p.fence != nil {
		p.fence.Confirm(p.sent)
	}
	return nil
}

func parseProbe(sent mono.Time, result rueidis.RedisResult) (*View, error) {
	fields, err := result.AsStrSlice()
	if err != nil {
		return nil, err
	}
	if len(fields) != 3 {
		return nil, errUnexpectedReply
	}
	seconds, errSeconds := strconv.ParseInt(fields[1], 10, 64)
	micros, errMicros := strconv.ParseInt(fields[2], 10, 64)
	if err := errors.Join(errSeconds, errMicros); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnexpectedReply, err)
	}
	return &View{Primary: fields[0], Confirmed: sent, received: mono.Now(), micros: seconds*1e6 + micros}, nil
}
