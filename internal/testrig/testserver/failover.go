package testserver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/testrig/poll"
)

const (
	// failoverTimeout outlasts the 5 s after which a Cluster replica drops a failover that got too few votes.
	failoverTimeout  = 6 * time.Second
	failoverAttempts = 4
)

// Failover has a primary of a healthy deployment hand over to its replica. It returns the new primary once the
// deployment is healthy again.
func (d *Deployment) Failover(ctx context.Context, primary *Node) (*Node, error) {
	// A Cluster primary ignores the request of a replica that it does not list yet.
	if err := d.WaitHealthy(ctx); err != nil {
		return nil, err
	}
	replica, err := d.ReplicaOf(ctx, primary)
	if err != nil {
		return nil, err
	}
	if err := d.promote(ctx, replica, false); err != nil {
		return nil, err
	}
	return replica, d.WaitHealthy(ctx)
}

// Promote makes a replica the primary whatever it has missed and whatever state its primary is in, by CLUSTER FAILOVER
// TAKEOVER or SENTINEL FAILOVER. It waits as WaitPromoted does.
func (d *Deployment) Promote(ctx context.Context, replica *Node) error {
	return d.promote(ctx, replica, true)
}

// WaitPromoted waits until a node is a primary and every running Cluster node or sentinel says so, as after its
// primary was killed. The old primary may not have stepped down yet.
func (d *Deployment) WaitPromoted(ctx context.Context, node *Node) error {
	if err := poll.Until(ctx, poll.Patience, func(ctx context.Context) error { return d.checkPrimary(ctx, node) }); err != nil {
		return err
	}
	d.promotedAt.Store(new(time.Now()))
	return nil
}

func (d *Deployment) promote(ctx context.Context, replica *Node, force bool) (err error) {
	for range failoverAttempts {
		if err = d.topology.requestFailover(ctx, d, replica, force); err != nil {
			break
		}
		if err = poll.Until(ctx, failoverTimeout, replica.checkPrimaryRole); err == nil {
			return d.WaitPromoted(ctx, replica)
		}
	}
	return fmt.Errorf("promote %s: %w", replica.Addr, err)
}

func (d *Deployment) checkPrimary(ctx context.Context, node *Node) error {
	shards, err := d.agreedShards(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(shards, func(s shard) bool { return s.primary == node }) {
		return fmt.Errorf("%s is not listed as a primary", node.Addr)
	}
	return node.checkPrimaryRole(ctx)
}

func (n *Node) checkPrimaryRole(ctx context.Context) error {
	info, err := n.Info(ctx, "replication")
	if err == nil && info["role"] != "master" {
		return fmt.Errorf("%s is a replica", n.Addr)
	}
	return err
}
