// Package coordination is the lease that lets one pod load a key while the
// others wait. It only saves loads: losing a lease never makes a result wrong,
// because a fill is checked against its ticket, not its lease.
//
// Most programs use it through package fencecache.
package coordination

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/executor"
)

const (
	// Term is how long a lease lasts without renewal, and so how long a dead pod holds up a key.
	Term = 1500 * time.Millisecond
	// renewEvery lets several renewals in a row fail before a lease is lost.
	renewEvery = Term / 6
)

// Store is where the leases are kept. It replaces each element of found with what it finds now.
type Store[V, T any] interface {
	// Claim takes the free leases of the entries that need a load, for a [Term].
	Claim(found []executor.Found[V, T])
	// Renew extends the tickets' leases, and Release ends those that are LeaseOurs, unless they were lost.
	Renew(tickets []T)
	Release(found []executor.Found[V, T])
	// Follow reads the entries, and fails only when ctx ends. Watch then tells of
	// the next change of each one whose lease is Watched; changed must not block.
	Follow(ctx context.Context, found []executor.Found[V, T]) error
	Watch(ids []string, changed func(id string)) (stop func())
}

// Counters counts the claims that won and that lost.
type Counters struct{ Claimed, Contended atomic.Int64 }

// Coordinator claims, renews, awaits and releases the leases of one region.
type Coordinator[V, T any] struct {
	store    Store[V, T]
	counters *Counters

	mu       sync.Mutex
	held     map[string]T // the tickets of our leases, by holder
	renewing bool
}

// New returns a coordinator. The counters may be nil.
func New[V, T any](store Store[V, T], counters *Counters) *Coordinator[V, T] {
	return &Coordinator[V, T]{store: store, counters: cmp.Or(counters, &Counters{}), held: map[string]T{}}
}

// Claim looks the entries up and tries for their leases, in one step. It renews those that it gets.
func (c *Coordinator[V, T]) Claim(found []executor.Found[V, T]) {
	c.stopRenewing(found)
	c.store.Claim(found)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range found {
		if f := &found[i]; f.Lease.State == executor.LeaseOurs {
			c.counters.Claimed.Add(1)
			c.held[f.Lease.Holder] = f.Ticket
		} else if f.Lease.State == executor.LeaseTheirs && f.State == executor.Stale {
			c.counters.Contended.Add(1) // a miss is counted when it waits
		}
	}
	if !c.renewing && len(c.held) > 0 {
		c.renewing = true
		time.AfterFunc(renewEvery, c.renew)
	}
}

// Release ends the leases that are ours. One that cannot be reached runs out.
func (c *Coordinator[V, T]) Release(found []executor.Found[V, T]) {
	if c.stopRenewing(found) {
		c.store.Release(found)
	}
}

func (c *Coordinator[V, T]) stopRenewing(found []executor.Found[V, T]) (anyOurs bool) {
	for i := range found {
		if f := &found[i]; f.Lease.State == executor.LeaseOurs {
			c.mu.Lock()
			delete(c.held, f.Lease.Holder)
			c.mu.Unlock()
			anyOurs = true
		}
	}
	return anyOurs
}

// renew runs for as long as any lease is held.
func (c *Coordinator[V, T]) renew() {
	c.mu.Lock()
	held := slices.Collect(maps.Values(c.held))
	c.renewing = len(held) > 0
	c.mu.Unlock()
	if len(held) > 0 {
		c.store.Renew(held)
		time.AfterFunc(renewEvery, c.renew)
	}
}
