package coordination_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/executor"
)

// found has the lease's holder as its ticket.
type found = executor.Found[int, string]

// oneEntry is a store of one entry that is never filled, and that tells of no changes.
type oneEntry struct {
	mu               sync.Mutex
	version, holders int
	holder           string
	ends             time.Time
}

func (s *oneEntry) change(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func (s *oneEntry) Follow(_ context.Context, all []found) error {
	s.change(func() {
		if all[0] = (found{State: executor.Missing, Version: fmt.Sprint(s.version)}); time.Now().Before(s.ends) {
			all[0].Lease = executor.Lease{State: executor.LeaseTheirs, Holder: s.holder, Ends: s.ends}
		}
	})
	return nil
}

func (s *oneEntry) Claim(all []found) {
	var free bool
	s.change(func() {
		if free = !time.Now().Before(s.ends); free {
			s.holders++
			s.holder, s.ends = fmt.Sprint("holder ", s.holders), time.Now().Add(coordination.Term)
		}
	})
	if _ = s.Follow(context.Background(), all); free {
		all[0].Lease.State, all[0].Ticket = executor.LeaseOurs, all[0].Lease.Holder
	}
}

func (s *oneEntry) endAt(tickets []string, ends time.Time) {
	s.change(func() {
		if len(tickets) > 0 && tickets[0] == s.holder && !s.ends.IsZero() {
			s.ends = ends
		}
	})
}

func (s *oneEntry) Renew(tickets []string)                   { s.endAt(tickets, time.Now().Add(coordination.Term)) }
func (s *oneEntry) Release(all []found)                      { s.endAt([]string{all[0].Ticket}, time.Time{}) }
func (*oneEntry) Watch([]string, func(string)) (stop func()) { return func() {} }

// Two pods want one key. The first gets the lease, and fails.
func Example() {
	store := &oneEntry{}
	first, second := coordination.New[int, string](store, nil), coordination.New[int, string](store, nil)
	won, lost := make([]found, 1), make([]found, 1)
	first.Claim(won)
	second.Claim(lost)
	fmt.Println("the second waits for", lost[0].Lease.Holder)

	first.Release(won)
	second.Await(context.Background(), lost, time.Now().Add(time.Minute), func([]int) { fmt.Println("it may load now") })
	// Output:
	// the second waits for holder 1
	// it may load now
}

func TestHowAWaitEnds(t *testing.T) {
	const limit = time.Minute
	for name, c := range map[string]struct {
		dead  bool
		event func(*oneEntry)
		took  time.Duration
		want  executor.LeaseState
	}{
		"a slow holder renews until the deadline": {took: limit, want: executor.LeaseWaived},
		"a dead holder's lease is claimed again":  {dead: true, took: coordination.Term, want: executor.LeaseFree},
		"so is the lease of an invalidated entry": {
			event: func(s *oneEntry) { s.version, s.ends = 1, time.Time{} }, took: time.Second, want: executor.LeaseFree,
		},
		"after a failure all load": {event: func(s *oneEntry) { s.ends = time.Time{} }, took: time.Second, want: executor.LeaseWaived},
		"also if a newcomer was quicker": {
			event: func(s *oneEntry) { s.holder = "newcomer" }, took: time.Second, want: executor.LeaseWaived,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			store, won, lost := &oneEntry{}, make([]found, 1), make([]found, 1)
			holder, waiter := coordination.New[int, string](store, nil), coordination.New[int, string](store, nil)
			if c.dead {
				store.Claim(won)
			} else {
				holder.Claim(won)
			}
			if c.event != nil {
				time.AfterFunc(time.Second, func() { store.change(func() { c.event(store) }) })
			}
			started := time.Now()
			waiter.Claim(lost)
			waiter.Await(t.Context(), lost, started.Add(limit), func(ready []int) { require.Equal(t, []int{0}, ready) })
			require.InDelta(t, c.took, time.Since(started), float64(60*time.Millisecond), "%s, on the fake clock", name)
			require.Equal(t, c.want, lost[0].Lease.State, name)
			holder.Release(won)
		})
	}
}
