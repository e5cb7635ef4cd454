package fencecache

import (
	"reflect"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/executor"
)

// Stats is a client's counts since it was opened, and its present state.
type Stats struct {
	// Regions is keyed by name.
	Regions map[string]RegionStats
	// Nodes are the Redis primaries.
	Nodes []NodeStatus
	// Invalidations counts calls by [adapter.InvalidationOutcome].
	Invalidations [adapter.InvalidationOutcomes]int64
	// PendingInvalidations is the number of Redis keys that await a retry.
	PendingInvalidations int
}

// NodeStatus describes one Redis primary.
type NodeStatus = adapter.NodeStatus

// RegionStats is a region's counts since it was opened.
type RegionStats struct {
	// Results counts keys read, by [Tier] and [Outcome].
	Results [executor.Tiers][executor.Outcomes]int64
	// Fills counts loaded keys by [FillOutcome].
	Fills [executor.FillOutcomes]int64
	// Loads counts loader calls, and LoadFailures those that failed.
	Loads, LoadFailures int64
	// Loading is the number of loader calls in progress: the bulkhead's use.
	Loading int64
	// LeasesClaimed and LeasesContended count claims that won and lost.
	LeasesClaimed, LeasesContended int64
	// Refusals counts keys that a limit turned away.
	Refusals int64
	// FenceLapses counts reads that had a copy but had to wait for Redis to confirm it.
	FenceLapses int64
	// Undecodable counts payloads that the codec could not read.
	Undecodable int64
	// ShadowChecks counts hits compared with the source, and ShadowMismatches
	// those that differed with no invalidation on its way.
	ShadowChecks, ShadowMismatches int64
}

// regionState is what a client's regions of one name share.
type regionState struct {
	keyType  reflect.Type
	executor executor.Counters
	store    adapter.Counters
	leases   coordination.Counters
}

// Stats returns the client's counts and state.
func (c *Client) Stats() Stats {
	s := Stats{Regions: map[string]RegionStats{}, Nodes: c.backend.Nodes(), PendingInvalidations: c.backend.Pending()}
	for outcome := range adapter.InvalidationOutcomes {
		s.Invalidations[outcome] = c.instruments.invalidations[outcome].Load()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, region := range c.regions {
		s.Regions[name] = region.stats()
	}
	return s
}

func (c *regionState) stats() RegionStats {
	e := &c.executor
	s := RegionStats{
		Loads: e.Loads.Load(), LoadFailures: e.LoadFailures.Load(), Loading: e.Loading.Load(), Refusals: e.Refusals.Load(),
		ShadowChecks: e.ShadowChecks.Load(), ShadowMismatches: e.ShadowMismatches.Load(),
		LeasesClaimed: c.leases.Claimed.Load(), LeasesContended: c.leases.Contended.Load(),
		FenceLapses: c.store.FenceLapses.Load(), Undecodable: c.store.Undecodable.Load(),
	}
	for tier := range executor.Tiers {
		for outcome := range executor.Outcomes {
			s.Results[tier][outcome] = e.Results(tier, outcome)
		}
	}
	for outcome := range executor.FillOutcomes {
		s.Fills[outcome] = c.store.Fills[outcome].Load()
	}
	return s
}
