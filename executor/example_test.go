package executor_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fencecache/fencecache/executor"
)

// memoryStore is a cache in one process. An entry's version rises with every
// fill and invalidation, and a fill counts only under the version that its lookup saw.
type memoryStore struct {
	mu      sync.Mutex
	entries map[string]entry
	clock   int  // orders the starts of reads and loads
	down    bool // makes every lookup Unavailable
}

type entry struct {
	version             int
	value               []int
	stored, absent      bool
	stale, ends, paused time.Time
}

type ticket struct {
	key           string
	version       string
	started, asOf int
}

type (
	found    = executor.Found[[]int, ticket]
	recorded = executor.Recorded[[]int, ticket]
)

const softTTL, hardTTL, refreshPause = time.Minute, time.Hour, time.Second

func (s *memoryStore) now() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock++
	return s.clock
}

func (s *memoryStore) invalidate(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries[key] = entry{version: s.entries[key].version + 1}
}

func (s *memoryStore) Locate(key string) (found, error) {
	return found{ID: key, Ticket: ticket{key: key, started: s.now()}}, nil
}

func (s *memoryStore) Lookup(ctx context.Context, _ []string, all []found) error {
	return s.Follow(ctx, all)
}

func (s *memoryStore) Follow(_ context.Context, all []found) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(all) && !s.down; i++ {
		e, now := s.entries[all[i].ID], time.Now()
		f := found{ID: all[i].ID, Version: strconv.Itoa(e.version), Tier: executor.TierRedis, Value: slices.Clone(e.value), Expires: e.ends, Ticket: all[i].Ticket}
		switch f.Ticket.version = f.Version; {
		case !e.stored || !now.Before(e.ends):
			f.State = executor.Missing
		case e.absent:
			f.State = executor.NotFound
		case now.Before(e.stale):
			f.State = executor.Fresh
		case now.Before(e.paused):
			f.State, f.Lease = executor.Stale, executor.Lease{State: executor.LeaseTheirs, Paused: true}
		default:
			f.State = executor.Stale
		}
		all[i] = f
	}
	return nil
}

func (s *memoryStore) Record(fills []executor.Fill[[]int, ticket]) (all []recorded) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fill := range fills {
		e, now := s.entries[fill.Ticket.key], time.Now()
		r := recorded{Value: fill.Value, Ticket: fill.Ticket, Outcome: executor.FillStored}
		switch {
		case fill.Ticket.version != strconv.Itoa(e.version):
			r.Outcome = executor.FillInvalidated
		case fill.Failed:
			e.paused = now.Add(refreshPause)
		case fill.Declined:
			r.Outcome, e = executor.FillDeclined, entry{version: e.version + 1}
		default:
			e = entry{version: e.version + 1, value: slices.Clone(fill.Value), stored: true, absent: fill.Absent, stale: now.Add(softTTL), ends: now.Add(hardTTL)}
		}
		s.entries[fill.Ticket.key], all = e, append(all, r)
	}
	return all
}

func (s *memoryStore) Begin(t ticket) ticket {
	t.asOf = s.now()
	return t
}

func (*memoryStore) MayShare(result, caller ticket) bool {
	return caller.started < result.asOf || result.version != "" && result.version == caller.version
}

func (*memoryStore) MayServeStale(_, _ ticket) bool  { return true }
func (*memoryStore) Clone(value []int) []int         { return slices.Clone(value) }
func (*memoryStore) Detach(value []int) []int        { return slices.Clone(value) }
func (*memoryStore) DetachKey(key string) string     { return key }
func (*memoryStore) Equal(cached, loaded []int) bool { return slices.Equal(cached, loaded) }

// An executor runs on any store: here, a map.
func Example() {
	ctx, store := context.Background(), &memoryStore{entries: map[string]entry{}}
	group, err := executor.NewGroup(0, executor.On)
	if err != nil {
		panic(err)
	}
	defer group.Stop(ctx, context.Canceled)
	var counters executor.Counters
	sizes, err := executor.New[string, []int, ticket](group, store, nil, executor.RegionConfig{Counters: &counters})
	if err != nil {
		panic(err)
	}

	load := func(ctx context.Context, key string) ([]int, error) {
		t, _ := executor.Ticket[ticket](ctx, key)
		fmt.Println("loading", key, "under version", t.version)
		return []int{38, 42}, nil
	}
	for i := range 3 {
		if i == 2 {
			store.invalidate("boots")
		}
		result, err := sizes.Get(ctx, "boots", load)
		fmt.Println(result.Value, result.Outcome, err)
	}
	fmt.Println(counters.Loads.Load(), "loads")
	// Output:
	// loading boots under version 0
	// [38 42] loaded <nil>
	// [38 42] hit <nil>
	// loading boots under version 2
	// [38 42] loaded <nil>
	// 2 loads
}
