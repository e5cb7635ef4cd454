package chaos

import (
	"context"
	"errors"
	"slices"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// gracefulFailover is excused nothing: a Cluster primary stops taking writes before it hands over.
func (in *injection) gracefulFailover(ctx context.Context) error {
	stop := watch(ctx, in.replica, in.entry, false)
	_, err := in.servers.Failover(ctx, in.primary)
	in.notePromotion(stop())
	return err
}

func (in *injection) forcedFailover(ctx context.Context) error {
	return in.watched(ctx, true, func(ctx context.Context) error { return in.servers.Promote(ctx, in.replica) })
}

// lossyFailover promotes a replica that has missed invalidations.
func (in *injection) lossyFailover(ctx context.Context) error {
	if err := in.replica.CutOff(ctx); err != nil {
		return err
	}
	in.hold(ctx)
	return in.forcedFailover(ctx)
}

func (in *injection) crashFailover(ctx context.Context) error {
	return in.replace(ctx, in.primary.Kill, in.primary.Start)
}

func (in *injection) frozenFailover(ctx context.Context) error {
	return in.replace(ctx, in.primary.Freeze, in.primary.Thaw)
}

// replace takes the primary away until the servers have promoted its replica by themselves.
func (in *injection) replace(ctx context.Context, remove, bringBack func(context.Context) error) error {
	if err := remove(ctx); err != nil {
		return err
	}
	stop := watch(ctx, in.replica, in.entry, false)
	err := in.servers.WaitPromoted(ctx, in.replica)
	promotion := stop()
	if err != nil {
		return err
	}
	// The old primary returns while some pods may still be looking for it.
	err = in.watched(ctx, false, bringBack)
	in.notePromotion(promotion)
	return err
}

// watched makes a change and heals the deployment, and notes when the primary
// and its replica both accepted writes. The watch begins with the change, so the
// time before it, in which the primary was dead or frozen, excuses nothing.
func (in *injection) watched(ctx context.Context, primaryUp bool, change func(context.Context) error) error {
	if in.servers.Options.Topology == testserver.Standalone {
		return change(ctx)
	}
	stopOld, stopNew := watch(ctx, in.primary, in.entry, primaryUp), watch(ctx, in.replica, in.entry, false)
	err := change(ctx)
	err = errors.Join(err, in.servers.Heal(ctx))
	old, promoted := stopOld(), stopNew()
	in.notePromotion(promoted)

	for _, a := range old {
		for _, b := range promoted {
			if both, ok := a.intersect(b); ok {
				in.overlaps = append(in.overlaps, overlap{span: both, entries: in.owned})
				in.overlap += both.until - both.from
			}
		}
	}
	return err
}

func (in *injection) notePromotion(reigns []span) {
	if len(reigns) > 0 {
		in.ended = reigns[0].from
	}
}

// chooseVictims picks a pod, and the primary of a key.
func (r *run) chooseVictims(ctx context.Context) (in *injection, err error) {
	in = &injection{run: r, pod: r.pods[r.random.IntN(podCount)], entry: r.entries[r.random.IntN(len(r.entries))]}
	if in.primary, err = r.servers.PrimaryOf(ctx, in.entry); err != nil {
		return nil, err
	}
	if r.servers.Options.Topology == testserver.Standalone {
		return in, nil
	}
	owned, errOwned := r.servers.OwnedBy(ctx, in.primary, r.entries)
	for _, entry := range owned {
		in.owned = append(in.owned, slices.Index(r.entries, entry))
	}
	in.replica, err = r.servers.ReplicaOf(ctx, in.primary)
	return in, errors.Join(errOwned, err)
}
