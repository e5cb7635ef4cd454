// Package coordination is the Redis lease that lets one pod load a key while
// the others wait. It only saves loads: losing a lease never makes a result
// wrong, because a fill is checked against its observation, not its lease.
//
// A lease is a field of the envelope that was observed. So an invalidation
// voids it, a fill ends it, and every change of it is a push to those who wait.
package coordination

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// Where the server sends no pushes, a waiter looks again after a tenth of the
// time that it has waited, within these bounds, and a little more for each key.
const (
	shortestPoll = 2 * time.Millisecond
	longestPoll  = 50 * time.Millisecond
	pollPerKey   = 20 * time.Microsecond
)

// Store is the region whose entries are leased.
type Store[K comparable, V any] interface {
	// Observe sets the items' sightings, and with claim set takes the free leases for their attempts.
	Observe(items []*model.Item[K, V], claim bool)
	// Follow sets the items' sightings, and asks for a push when they change.
	Follow(ctx context.Context, items []*model.Item[K, V]) error
}

// Coordinator claims, awaits and releases the leases of one region.
type Coordinator[K comparable, V any] struct {
	keeper *Keeper
	store  Store[K, V]
	stats  *telemetry.Region
}

// New returns a region's coordinator.
func New[K comparable, V any](keeper *Keeper, store Store[K, V], stats *telemetry.Region) *Coordinator[K, V] {
	return &Coordinator[K, V]{keeper: keeper, store: store, stats: stats}
}

// Claim looks the items up again and tries for the leases of those that need a
// load, in one step. A lease that it gets is renewed until Release.
func (c *Coordinator[K, V]) Claim(items []*model.Item[K, V]) {
	c.attempt(items)
	var again []*model.Item[K, V]
	for _, it := range items {
		if it.Claim == model.ClaimIndeterminate {
			again = append(again, it)
		}
	}
	if len(again) > 0 {
		c.attempt(again)
	}
	for _, it := range items {
		c.stats.Claims[it.Claim].Add(1)
	}
}

func (c *Coordinator[K, V]) attempt(items []*model.Item[K, V]) {
	c.store.Observe(items, true)
	for _, it := range items {
		if it.Holding() {
			c.keeper.drop(it.Attempt)
		}
		switch seen := &it.Seen; {
		case seen.Uncertain || seen.Status == model.Unavailable && it.Claim == model.ClaimIndeterminate:
			it.Claim = model.ClaimIndeterminate
		case seen.Status == model.Unavailable:
			it.Claim = model.ClaimUnavailable
		case seen.Entry.Owner == it.Attempt:
			it.Claim = model.Claimed
			c.keeper.hold(it.Attempt, lease{key: it.Names[0], token: seen.Entry.Token, shard: it.Shard, renewed: seen.AsOf})
		case seen.Leased() && seen.NeedsLoad():
			it.Claim = model.Contended
		default:
			it.Claim = model.ClaimNotNeeded
		}
	}
}

// Await waits until each item no longer waits on another's lease, or until the
// deadline. It hands the items over as they come free, by index and with their
// sightings up to date. It fails only when ctx ends, and then returns the rest.
func (c *Coordinator[K, V]) Await(ctx context.Context, items []*model.Item[K, V], deadline mono.Time, free func([]int)) ([]int, error) {
	names, waiting := make([]string, len(items)), make([]int, len(items))
	for i, it := range items {
		names[i], waiting[i] = it.Names[0], i
		if it.Claim != model.Contended { // a plain read showed the lease
			it.Claim = model.Contended
			c.stats.Claims[model.Contended].Add(1)
		}
	}
	watch := c.keeper.pool.Watchers.Watch(names)
	defer watch.Stop()

	for started, due := mono.Now(), items; ; {
		if err := cmp.Or(ctx.Err(), c.store.Follow(ctx, due)); err != nil {
			return waiting, err
		}
		now, wake := mono.Now(), deadline
		poll := now.Add(min(max(now.Sub(started)/10, shortestPoll), longestPoll) + time.Duration(len(waiting))*pollPerKey)
		var freed []int
		waiting = slices.DeleteFunc(waiting, func(i int) bool {
			seen := &items[i].Seen
			if now >= deadline || seen.Status != model.Miss || !seen.Leased() {
				freed = append(freed, i)
				return true
			}
			if wake = min(wake, seen.LeaseEnds); !seen.Followed {
				wake = min(wake, poll)
			}
			return false
		})
		if len(freed) > 0 {
			free(freed)
		}
		if len(waiting) == 0 {
			return nil, nil
		}
		tasks.Pause(ctx, wake.Sub(now), watch.Woken)

		changed, now := watch.Changed(), mono.Now()
		due = nil
		for _, i := range waiting {
			if seen := &items[i].Seen; changed[names[i]] || !seen.Followed || now >= min(seen.LeaseEnds, deadline) {
				due = append(due, items[i])
			}
		}
	}
}

// Release ends the leases that the items hold. One that cannot be reached runs out.
func (c *Coordinator[K, V]) Release(items []*model.Item[K, V]) {
	var ops []*conn.Op
	for _, it := range items {
		if !it.Holding() {
			continue
		}
		it.Claim = model.ClaimNotNeeded
		c.keeper.drop(it.Attempt)
		if !it.Fill.Written {
			ops = append(ops, new(c.keeper.scripts.Release(it.Names[0], it.Shard, it.Attempt)))
		}
	}
	c.keeper.pool.Run(ops...)
}
