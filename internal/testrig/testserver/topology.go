package testserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// topology is what differs between Standalone, Cluster and Sentinel.
type topology interface {
	// size is the number of processes.
	size() int
	// form starts a process on each port and introduces them to each other.
	form(ctx context.Context, d *Deployment, ports []int) error
	// observers are the nodes that clients ask who is primary.
	observers(d *Deployment) []*Node
	// view is one observer's idea of the shards, in the order of their first slots.
	view(ctx context.Context, d *Deployment, observer *Node) ([]shard, error)
	// checkSettled fails while the observer misses a peer or suspects one.
	checkSettled(ctx context.Context, observer *Node) error
	// requestFailover asks for the replica's promotion, and does not wait for it.
	requestFailover(ctx context.Context, d *Deployment, replica *Node, force bool) error
}

var topologies = map[Topology]topology{Standalone: standalone{}, Cluster: cluster{}, Sentinel: sentinel{}}

const slotCount = 16384

// slotRange includes both ends.
type slotRange struct{ first, last int }

// shard is a primary with its slots and its replica, if it has one. Outside a Cluster there is one, with every slot.
type shard struct {
	primary, replica *Node
	slots            []slotRange
}

func onlyShard(primary, replica *Node) []shard {
	return []shard{{primary: primary, replica: replica, slots: []slotRange{{0, slotCount - 1}}}}
}

func (s shard) owns(slot int) bool {
	return slices.ContainsFunc(s.slots, func(r slotRange) bool { return r.first <= slot && slot <= r.last })
}

func (s shard) String() string {
	replica := "none"
	if s.replica != nil {
		replica = s.replica.Addr
	}
	return fmt.Sprintf("{%s, replica %s, slots %v}", s.primary.Addr, replica, s.slots)
}

func (s shard) equal(other shard) bool {
	return s.primary == other.primary && s.replica == other.replica && slices.Equal(s.slots, other.slots)
}

// Primaries returns the current primaries, as the first running Cluster node or sentinel sees them.
func (d *Deployment) Primaries(ctx context.Context) ([]*Node, error) {
	shards, err := d.shards(ctx)
	var primaries []*Node
	for _, s := range shards {
		primaries = append(primaries, s.primary)
	}
	return primaries, err
}

// PrimaryOf returns the primary that owns key. During a migration that is still the source.
func (d *Deployment) PrimaryOf(ctx context.Context, key string) (*Node, error) {
	return d.ownerOf(ctx, Slot(key))
}

// OwnedBy returns those of the keys that a primary owns.
func (d *Deployment) OwnedBy(ctx context.Context, primary *Node, keys []string) ([]string, error) {
	shards, err := d.shards(ctx)
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return !slices.ContainsFunc(shards, func(s shard) bool { return s.primary == primary && s.owns(Slot(key)) })
	}), err
}

// ReplicaOf returns the replica of a current primary.
func (d *Deployment) ReplicaOf(ctx context.Context, primary *Node) (*Node, error) {
	shards, err := d.shards(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range shards {
		if s.primary == primary && s.replica != nil {
			return s.replica, nil
		}
	}
	return nil, fmt.Errorf("%s is not a primary with a replica", primary.Addr)
}

func (d *Deployment) ownerOf(ctx context.Context, slot int) (*Node, error) {
	shards, err := d.shards(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range shards {
		if s.owns(slot) {
			return s.primary, nil
		}
	}
	return nil, fmt.Errorf("no node owns slot %d", slot)
}

func (d *Deployment) shards(ctx context.Context) ([]shard, error) {
	observer, err := d.firstObserver()
	if err != nil {
		return nil, err
	}
	return d.topology.view(ctx, d, observer)
}

func (d *Deployment) firstObserver() (*Node, error) {
	observers := d.topology.observers(d)
	if i := slices.IndexFunc(observers, (*Node).isRunning); i >= 0 {
		return observers[i], nil
	}
	return nil, errors.New("no node is running")
}

// agreedShards fails unless all running observers have the same view.
func (d *Deployment) agreedShards(ctx context.Context) ([]shard, error) {
	shards, err := d.shards(ctx)
	if err != nil {
		return nil, err
	}
	for _, observer := range d.topology.observers(d) {
		if !observer.isRunning() {
			continue
		}
		view, err := d.topology.view(ctx, d, observer)
		if err != nil {
			return nil, err
		}
		if !slices.EqualFunc(shards, view, shard.equal) {
			return nil, fmt.Errorf("%s disagrees about roles or slots: it sees %v, and others %v", observer.Addr, view, shards)
		}
	}
	return shards, nil
}

// nodeAt returns nil for an address that is no data node's.
func (d *Deployment) nodeAt(addr string) *Node {
	if i := slices.IndexFunc(d.nodes, func(n *Node) bool { return n.Addr == addr }); i >= 0 {
		return d.nodes[i]
	}
	return nil
}
