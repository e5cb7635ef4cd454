package testserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/testdata"
)

const (
	clusterPrimaries = 3

	// voteLifetime is how long Redis 7.0 keeps the votes of an election that a node has won. A winner that is demoted
	// sooner can win again on those votes, under an old epoch that no other node ever accepts.
	voteLifetime = 2 * time.Second
)

type cluster struct{}

func (cluster) size() int { return 2 * clusterPrimaries }

func (cluster) form(ctx context.Context, d *Deployment, ports []int) error {
	for i, port := range ports {
		conf := testdata.ClusterConf + fmt.Sprintf("cluster-port %d\ncluster-config-file %d.nodes\n", busPort(port), port)
		if err := d.addDataNode(ctx, port, conf); err != nil {
			return err
		}
		if err := joinCluster(ctx, d.nodes[i], d.nodes[:i]); err != nil {
			return err
		}
	}

	for i, primary := range d.nodes[:clusterPrimaries] {
		first, last := i*slotCount/clusterPrimaries, (i+1)*slotCount/clusterPrimaries-1
		if err := primary.exec(ctx, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(last)); err != nil {
			return err
		}
		id, err := primary.text(ctx, "CLUSTER", "MYID")
		if err != nil {
			return err
		}
		replica := d.nodes[clusterPrimaries+i]
		err = poll.Until(ctx, poll.Patience, func(ctx context.Context) error { return replica.exec(ctx, "CLUSTER", "REPLICATE", id) })
		if err != nil {
			return err
		}
	}
	return nil
}

// joinCluster gives the node an epoch of its own and meets every peer, which is quicker than leaving both to gossip.
func joinCluster(ctx context.Context, node *Node, peers []*Node) error {
	if err := node.exec(ctx, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(len(peers)+1)); err != nil {
		return err
	}
	for _, peer := range peers {
		err := node.exec(ctx, "CLUSTER", "MEET", loopback, strconv.Itoa(peer.port), strconv.Itoa(busPort(peer.port)))
		if err != nil {
			return err
		}
	}
	return nil
}

func (cluster) observers(d *Deployment) []*Node { return d.nodes }

func (cluster) view(ctx context.Context, d *Deployment, observer *Node) ([]shard, error) {
	members, err := clusterMembers(ctx, observer)
	if err != nil {
		return nil, err
	}
	var shards []shard
	for _, member := range members {
		if len(member.slots) == 0 {
			continue
		}
		s := shard{primary: d.nodeAt(member.addr), slots: member.slots}
		if s.primary == nil {
			return nil, fmt.Errorf("%s names an unknown primary %q", observer.Addr, member.addr)
		}
		if i := slices.IndexFunc(members, func(m clusterMember) bool { return m.primaryID == member.id }); i >= 0 {
			s.replica = d.nodeAt(members[i].addr)
		}
		shards = append(shards, s)
	}
	slices.SortFunc(shards, func(a, b shard) int { return cmp.Compare(a.slots[0].first, b.slots[0].first) })
	return shards, nil
}

func (cluster) checkSettled(ctx context.Context, observer *Node) error {
	members, err := clusterMembers(ctx, observer)
	if err != nil {
		return err
	}
	for _, member := range members {
		if !member.connected || slices.ContainsFunc(strings.Split(member.flags, ","), unsettledFlag) {
			return fmt.Errorf("%s is not in touch with %s (%s)", observer.Addr, member.addr, member.flags)
		}
	}
	info, err := observer.text(ctx, "CLUSTER", "INFO")
	if err == nil && !strings.Contains(info, "cluster_state:ok") {
		return fmt.Errorf("%s takes the cluster for down", observer.Addr)
	}
	return err
}

func unsettledFlag(flag string) bool { return flag == "fail" || flag == "fail?" || flag == "handshake" }

func (cluster) requestFailover(ctx context.Context, d *Deployment, replica *Node, force bool) error {
	if last := d.promotedAt.Load(); last != nil {
		select {
		case <-time.After(voteLifetime - time.Since(*last)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if force {
		return replica.exec(ctx, "CLUSTER", "FAILOVER", "TAKEOVER")
	}
	return replica.exec(ctx, "CLUSTER", "FAILOVER")
}

// clusterMember is a line of CLUSTER NODES.
type clusterMember struct {
	id, addr, flags, primaryID string
	connected                  bool
	slots                      []slotRange
}

func clusterMembers(ctx context.Context, observer *Node) ([]clusterMember, error) {
	text, err := observer.text(ctx, "CLUSTER", "NODES")
	if err != nil {
		return nil, err
	}
	var members []clusterMember
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 8 {
			return nil, fmt.Errorf("%s: short line in CLUSTER NODES: %q", observer.Addr, line)
		}
		addr, _, _ := strings.Cut(fields[1], "@")
		members = append(members, clusterMember{
			id: fields[0], addr: addr, flags: fields[2], primaryID: fields[3],
			connected: fields[7] == "connected", slots: parseSlots(fields[8:]),
		})
	}
	return members, nil
}

// parseSlots reads "7" and "0-5460", and leaves out the bracketed notes on migrations.
func parseSlots(fields []string) []slotRange {
	var ranges []slotRange
	for _, field := range fields {
		var r slotRange
		switch n, _ := fmt.Sscanf(field, "%d-%d", &r.first, &r.last); n {
		case 1:
			ranges = append(ranges, slotRange{r.first, r.first})
		case 2:
			ranges = append(ranges, r)
		}
	}
	return ranges
}
