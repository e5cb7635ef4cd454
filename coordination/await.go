package coordination

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/subset"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// Where the store cannot tell of changes, a waiter looks again after a tenth of the time that it
// has waited, within these bounds, and a little later for each key. Shorter polls cost more reads.
const (
	shortestPoll, longestPoll = 2 * time.Millisecond, 50 * time.Millisecond
	pollPerKey                = 20 * time.Microsecond
)

// Await waits for other pods' leases. It names each entry to ready, with found brought
// up to date, once its lease has ended, the deadline has passed or ctx has ended.
func (c *Coordinator[V, T]) Await(ctx context.Context, found []executor.Found[V, T], deadline time.Time, ready func(indexes []int)) {
	c.counters.Contended.Add(int64(len(found)))
	ids, waiting := make([]string, len(found)), make([]int, len(found))
	for i := range found {
		ids[i], waiting[i] = found[i].ID, i
	}
	var changed sync.Map
	woken := make(chan struct{}, 1)
	defer c.store.Watch(ids, func(id string) {
		changed.Store(id, true)
		tasks.Signal(woken)
	})()

	for started, due := time.Now(), waiting; len(waiting) > 0; {
		c.follow(ctx, found, due)
		now, wait := time.Now(), time.Until(deadline)
		poll := min(max(now.Sub(started)/10, shortestPoll), longestPoll) + time.Duration(len(waiting))*pollPerKey
		var ended []int
		waiting = slices.DeleteFunc(waiting, func(i int) bool {
			lease := &found[i].Lease
			if lease.State == executor.LeaseTheirs && (!now.Before(deadline) || ctx.Err() != nil) {
				lease.State = executor.LeaseWaived
			}
			if lease.State != executor.LeaseTheirs || found[i].State != executor.Missing {
				ended = append(ended, i)
				return true
			}
			if wait = min(wait, lease.Ends.Sub(now)); !lease.Watched {
				wait = min(wait, poll)
			}
			return false
		})
		if len(ended) > 0 {
			ready(ended)
		}
		if len(waiting) > 0 {
			tasks.Pause(ctx, wait, woken)
		}
		now = time.Now()
		due = slices.DeleteFunc(slices.Clone(waiting), func(i int) bool {
			_, told := changed.LoadAndDelete(ids[i])
			return !told && found[i].Lease.Watched && now.Before(found[i].Lease.Ends) && now.Before(deadline)
		})
	}
}

// follow reads some of the entries again. A holder that gave up its lease early and stored
// nothing has failed. Its waiters then all load, or each pod would wait for every other's failure.
func (c *Coordinator[V, T]) follow(ctx context.Context, found []executor.Found[V, T], indexes []int) {
	latest := subset.Pick(found, indexes)
	if c.store.Follow(ctx, latest) != nil {
		return
	}
	for n, i := range indexes {
		before, after := &found[i], &latest[n]
		if after.Version == before.Version && after.Lease.Holder != before.Lease.Holder && time.Until(before.Lease.Ends) > Term/4 {
			after.Lease = executor.Lease{State: executor.LeaseWaived}
		}
		*before = *after
	}
}
