package testserver

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/testdata"
)

// MasterSet is the name under which the sentinels know the primary.
const MasterSet = "fencecache"

const sentinelCount = 3

// quickSentinelTimers has no form in a configuration file. Tilt is the pause that a sentinel takes after a stall.
var quickSentinelTimers = strings.Fields(
	"SENTINEL DEBUG info-period 250 ping-period 250 ask-period 250 publish-period 250 tilt-period 1000")

type sentinel struct{}

func (sentinel) size() int { return 2 + sentinelCount }

func (sentinel) form(ctx context.Context, d *Deployment, ports []int) error {
	primary, replica := ports[0], ports[1]
	if err := d.addDataNode(ctx, primary, ""); err != nil {
		return err
	}
	if err := d.addDataNode(ctx, replica, fmt.Sprintf("replicaof %s %d\n", loopback, primary)); err != nil {
		return err
	}

	conf := fmt.Sprintf(`sentinel monitor %[1]s %[2]s %[3]d %[4]d
sentinel known-replica %[1]s %[2]s %[5]d
sentinel auth-user %[1]s %[6]s
sentinel auth-pass %[1]s %[7]s
`, MasterSet, loopback, primary, sentinelCount/2+1, replica, admin.user, admin.password) + testdata.SentinelConf
	for _, port := range ports[2:] {
		proc, err := d.newProcess(ctx, port, conf, "--sentinel")
		if err != nil {
			return err
		}
		node := d.newNode(port, proc, account{})
		if !d.Options.StockSentinelTimers {
			node.onStart = quickSentinelTimers
		}
		d.sentinels = append(d.sentinels, node)
		if err := node.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (sentinel) observers(d *Deployment) []*Node { return d.sentinels }

func (sentinel) view(ctx context.Context, d *Deployment, observer *Node) ([]shard, error) {
	command := []string{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterSet}
	hostPort, err := observer.Do(ctx, command...).AsStrSlice()
	if err != nil {
		return nil, observer.describe(command, err)
	}
	switch addr := net.JoinHostPort(hostPort[0], hostPort[1]); addr {
	case d.nodes[0].Addr:
		return onlyShard(d.nodes[0], d.nodes[1]), nil
	case d.nodes[1].Addr:
		return onlyShard(d.nodes[1], d.nodes[0]), nil
	default:
		return nil, fmt.Errorf("%s names an unknown primary %q", observer.Addr, addr)
	}
}

func (sentinel) checkSettled(ctx context.Context, observer *Node) error {
	for _, want := range []struct {
		list, flags string
		count       int
	}{{"MASTERS", "master", 1}, {"REPLICAS " + MasterSet, "slave", 1}, {"SENTINELS " + MasterSet, "sentinel", sentinelCount - 1}} {
		command := strings.Fields("SENTINEL " + want.list)
		peers, err := observer.Do(ctx, command...).ToArray()
		if err != nil {
			return observer.describe(command, err)
		}
		sound := 0
		for _, peer := range peers {
			// Any further flag is a suspicion, a lost connection or a failover in progress.
			fields, _ := peer.AsStrMap()
			if fields["flags"] == want.flags && fields["master-link-status"] != "err" {
				sound++
			}
		}
		if sound != want.count {
			return fmt.Errorf("%s: %d of %d %s are sound", observer.Addr, sound, want.count, want.list)
		}
	}
	return nil
}

// requestFailover has one way for both kinds: a sentinel never waits for the replica to catch up.
func (sentinel) requestFailover(ctx context.Context, d *Deployment, _ *Node, _ bool) error {
	observer, err := d.firstObserver()
	if err != nil {
		return err
	}
	return poll.Until(ctx, poll.Patience, func(ctx context.Context) error {
		return observer.exec(ctx, "SENTINEL", "FAILOVER", MasterSet)
	})
}
