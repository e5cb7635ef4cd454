package chaos

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
	"github.com/fencecache/fencecache/internal/testrig/testserver/proxy"
)

// Fault names a kind of fault.
type Fault string

// The faults.
const (
	Freeze           Fault = "freeze"
	Restart          Fault = "restart"
	OldSnapshot      Fault = "old-snapshot"
	GracefulFailover Fault = "graceful-failover"
	ForcedFailover   Fault = "forced-failover"
	LossyFailover    Fault = "lossy-failover"
	CrashFailover    Fault = "crash-failover"
	FrozenFailover   Fault = "frozen-failover"
	Reshard          Fault = "reshard"
	ScriptFlush      Fault = "script-flush"
	FlushAll         Fault = "flushall"
	Eviction         Fault = "eviction"
	FullServer       Fault = "full-server"
	KillPod          Fault = "kill-pod"
	StopPod          Fault = "stop-pod"
	Latency          Fault = "latency"
	DroppedReplies   Fault = "dropped-replies"
	Partition        Fault = "partition"
)

// kind is how to inject a fault and undo it again.
type kind struct {
	name   Fault
	inject func(*injection, context.Context) error
	// lossy is whether Redis may lose keys, and with them floors.
	lossy bool
	// only lists the topologies that can have it, unless all can.
	only []testserver.Topology
}

var (
	replicated  = []testserver.Topology{testserver.Cluster, testserver.Sentinel}
	clusterOnly = []testserver.Topology{testserver.Cluster}
)

var kinds = []kind{
	{Freeze, (*injection).freeze, true, nil}, // on a slow machine it can end in a failover
	{Restart, (*injection).restart, true, nil},
	{OldSnapshot, (*injection).oldSnapshot, true, nil},
	{GracefulFailover, (*injection).gracefulFailover, false, clusterOnly},
	{ForcedFailover, (*injection).forcedFailover, true, replicated},
	{LossyFailover, (*injection).lossyFailover, true, replicated},
	{CrashFailover, (*injection).crashFailover, true, replicated},
	{FrozenFailover, (*injection).frozenFailover, true, replicated},
	{Reshard, (*injection).reshard, false, clusterOnly},
	{ScriptFlush, (*injection).scriptFlush, false, nil},
	{FlushAll, (*injection).flushAll, true, nil},
	{Eviction, (*injection).evict, true, nil},
	{FullServer, (*injection).fill, false, nil},
	{KillPod, (*injection).killPod, false, nil},
	{StopPod, (*injection).stopPod, false, nil},
	{Latency, (*injection).delay, false, nil},
	{DroppedReplies, (*injection).dropReplies, false, nil},
	{Partition, (*injection).partition, false, nil},
}

func (k kind) fits(topology testserver.Topology) bool {
	return k.only == nil || slices.Contains(k.only, topology)
}

// injection is one fault and its victims.
type injection struct {
	*run
	pod              *process
	primary, replica *testserver.Node
	// owned are the indexes of primary's entries, and entry is the Redis key of one.
	owned []int
	entry string
	// ended is when the fault was undone, or the new primary took over.
	ended instant
	// overlap is for how long two primaries accepted commands.
	overlap time.Duration
}

// hold lets the fault act for a time that may or may not outlast the command timeout.
func (in *injection) hold(ctx context.Context) {
	tasks.Sleep(ctx, in.holdTime())
	in.ended = now()
}

func (in *injection) holdTime() time.Duration {
	return time.Duration(100+in.random.IntN(350)) * time.Millisecond
}

func (in *injection) freeze(ctx context.Context) error {
	if err := in.primary.Freeze(ctx); err != nil {
		return err
	}
	in.hold(ctx)
	return in.watched(ctx, false, in.primary.Thaw)
}

func (in *injection) restart(ctx context.Context) error {
	if err := in.primary.Kill(ctx); err != nil {
		return err
	}
	in.hold(ctx)
	return in.watched(ctx, false, in.primary.Start)
}

func (in *injection) oldSnapshot(ctx context.Context) error {
	if err := in.primary.Snapshot(ctx); err != nil {
		return err
	}
	in.hold(ctx)
	if err := in.primary.Kill(ctx); err != nil {
		return err
	}
	return in.watched(ctx, false, in.primary.Start)
}

// reshard moves a few slots, each one half at first.
func (in *injection) reshard(ctx context.Context) error {
	const slots = 3
	for range slots {
		entry := in.entries[in.random.IntN(len(in.entries))]
		owner, errOwner := in.servers.PrimaryOf(ctx, entry)
		others, errOthers := in.servers.Primaries(ctx)
		if err := errors.Join(errOwner, errOthers); err != nil {
			return err
		}
		others = slices.DeleteFunc(others, func(n *testserver.Node) bool { return n == owner })
		migration, err := in.servers.BeginMigration(ctx, testserver.Slot(entry), others[in.random.IntN(len(others))])
		if err != nil {
			return err
		}
		if _, err := migration.MoveSome(ctx, 1+in.random.IntN(3)); err != nil {
			return err
		}
		in.hold(ctx)
		if err := migration.Finish(ctx); err != nil {
			return err
		}
	}
	return in.renewSnapshots(ctx)
}

// renewSnapshots keeps a node from restarting with keys of a slot that it has
// given away. Redis would mark the slot as importing until an operator steps in.
func (in *injection) renewSnapshots(ctx context.Context) error {
	err := in.servers.WaitHealthy(ctx)
	for _, node := range in.servers.Nodes() {
		err = errors.Join(err, node.Snapshot(ctx))
	}
	return err
}

func (in *injection) scriptFlush(ctx context.Context) error {
	return in.primary.Do(ctx, "SCRIPT", "FLUSH").Error()
}

func (in *injection) flushAll(ctx context.Context) error {
	return in.primary.Do(ctx, "FLUSHALL").Error()
}

func (in *injection) evict(ctx context.Context) error {
	until := now() + in.holdTime()
	return in.primary.Evict(ctx, in.entry, func() bool {
		in.ended = now()
		return in.ended < until && tasks.Sleep(ctx, time.Millisecond)
	})
}

func (in *injection) fill(ctx context.Context) error {
	if err := in.primary.LimitMemory(ctx, 1, "noeviction"); err != nil {
		return err
	}
	in.hold(ctx)
	return in.primary.LimitMemory(ctx, 0, "noeviction")
}

func (in *injection) killPod(context.Context) error {
	if err := in.pod.kill(); err != nil {
		return err
	}
	in.pod.spec.Seed = in.random.Uint64()
	return in.pod.start()
}

func (in *injection) stopPod(ctx context.Context) error {
	if err := in.pod.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	in.hold(ctx)
	return in.pod.cmd.Process.Signal(syscall.SIGCONT)
}

// delay goes through latencies below, near and far above the fence.
func (in *injection) delay(ctx context.Context) error {
	for _, by := range []time.Duration{time.Millisecond, 3 * time.Millisecond, 60 * time.Millisecond} {
		in.disturb(ctx, func(n *proxy.Network) { n.Delay(by) })
	}
	return nil
}

func (in *injection) dropReplies(ctx context.Context) error {
	in.disturb(ctx, (*proxy.Network).DropReplies)
	return nil
}

func (in *injection) partition(ctx context.Context) error {
	in.disturb(ctx, (*proxy.Network).Partition)
	return nil
}

func (in *injection) disturb(ctx context.Context, begin func(*proxy.Network)) {
	begin(in.pod.network)
	in.hold(ctx)
	in.pod.network.Heal()
}
