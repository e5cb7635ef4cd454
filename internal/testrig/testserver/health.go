package testserver

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// WaitHealthy waits until every node answers, all agree on roles and slots, and each replica has what its primary had
// when the call began. It repairs nothing, and gives up after 30 s.
func (d *Deployment) WaitHealthy(ctx context.Context) error {
	if err := poll.Until(ctx, poll.Patience, d.checkHealth); err != nil {
		return fmt.Errorf("wait until healthy: %w", err)
	}
	return nil
}

// Heal undoes every Freeze, Kill and CutOff, then waits until the deployment is healthy.
func (d *Deployment) Heal(ctx context.Context) error {
	for _, node := range d.all() {
		if err := node.Thaw(ctx); err != nil {
			return err
		}
		if err := node.Start(ctx); err != nil {
			return err
		}
	}
	if d.Options.Topology != Standalone {
		for _, node := range d.nodes {
			// A sentinel that changes a node's role drops its clients, Admin among them.
			if err := poll.Until(ctx, poll.Patience, node.Reconnect); err != nil {
				return err
			}
		}
	}
	return d.WaitHealthy(ctx)
}

func (d *Deployment) checkHealth(ctx context.Context) error {
	for _, node := range d.all() {
		if err := node.ping(ctx); err != nil {
			return err
		}
	}
	for _, observer := range d.topology.observers(d) {
		if err := d.topology.checkSettled(ctx, observer); err != nil {
			return err
		}
	}
	shards, err := d.agreedShards(ctx)
	if err != nil || d.Options.Topology == Standalone {
		return err
	}
	if 2*len(shards) != len(d.nodes) {
		return fmt.Errorf("%d of %d primaries have slots", len(shards), len(d.nodes)/2)
	}
	for _, s := range shards {
		if err := s.checkInSync(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkInSync reads the primary's offset first, so that it can pass while writes go on.
func (s shard) checkInSync(ctx context.Context) error {
	if s.replica == nil {
		return fmt.Errorf("%s has no replica", s.primary.Addr)
	}
	primary, err := s.primary.Info(ctx, "replication")
	if err != nil {
		return err
	}
	replica, err := s.replica.Info(ctx, "replication")
	if err != nil {
		return err
	}

	written, _ := strconv.ParseInt(primary["master_repl_offset"], 10, 64)
	applied, _ := strconv.ParseInt(replica["slave_repl_offset"], 10, 64)
	linked := primary["role"] == "master" && strings.Contains(primary["slave0"], "state=online") &&
		replica["master_link_status"] == "up" && replica["master_replid"] == primary["master_replid"]
	if !linked || applied < written {
		return fmt.Errorf("%s is not in sync with %s", s.replica.Addr, s.primary.Addr)
	}
	return nil
}
