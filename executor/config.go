package executor

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/fencecache/fencecache/internal/lib/settings"
)

// RegionConfig is the policy of one region. The zero value works.
type RegionConfig struct {
	// These are as in fencecache.RegionConfig.
	NotFound                                                            error
	BackgroundRefresh, DisableStaleFallback, DisableLeaseWait           bool
	LoadTimeout, LeaseWait, BulkheadWait, WaitTimeout                   time.Duration
	MaxConcurrentLoads, MaxKeysInFlight, MaxWaitersPerKey, MaxBatchSize int
	ShadowRate                                                          float64
	ShadowGrace                                                         time.Duration

	// These are optional.
	Logger   *slog.Logger
	Counters *Counters
	Tracer   Tracer
}

// Complete checks the config and fills in its defaults, as [New] does.
func (c *RegionConfig) Complete() error {
	s := settings.Checker{Of: "RegionConfig"}
	s.Duration("LoadTimeout", &c.LoadTimeout, settings.MinTimeout, 10*time.Second)
	s.Duration("LeaseWait", &c.LeaseWait, settings.MinTimeout, c.LoadTimeout)
	s.Duration("BulkheadWait", &c.BulkheadWait, settings.MinTimeout, c.LoadTimeout)
	s.Duration("WaitTimeout", &c.WaitTimeout, settings.MinTimeout, min(c.LeaseWait+c.BulkheadWait+c.LoadTimeout, settings.MaxDuration))
	settings.Count(&s, "MaxConcurrentLoads", &c.MaxConcurrentLoads, 128)
	settings.Count(&s, "MaxKeysInFlight", &c.MaxKeysInFlight, 1<<18)
	settings.Count(&s, "MaxWaitersPerKey", &c.MaxWaitersPerKey, 100_000)
	settings.Count(&s, "MaxBatchSize", &c.MaxBatchSize, 0)
	s.Share("ShadowRate", c.ShadowRate, 1)
	s.Duration("ShadowGrace", &c.ShadowGrace, settings.MinTimeout, time.Second)
	c.Logger, c.Counters = cmp.Or(c.Logger, slog.Default()), cmp.Or(c.Counters, &Counters{})
	return s.Err()
}

// Tracer is told of each loader call.
type Tracer interface {
	// StartLoad returns the loader's context, which then goes to EndLoad.
	StartLoad(ctx context.Context, keys int) context.Context
	// EndLoad gets a nil error for a value or an absence.
	EndLoad(ctx context.Context, took time.Duration, err error)
}

// Counters is what an executor counts. fencecache.RegionStats explains the fields.
type Counters struct {
	Loads, LoadFailures, Loading, Refusals atomic.Int64
	ShadowChecks, ShadowMismatches         atomic.Int64

	// Striped, because every read on every core adds to one of them.
	results [Tiers][Outcomes]atomic.Pointer[xsync.Counter]
}

// Results is the number of keys that were read with this result.
func (c *Counters) Results(tier Tier, outcome Outcome) int64 {
	if counter := c.results[tier][outcome].Load(); counter != nil {
		return counter.Value()
	}
	return 0
}

func (c *Counters) count(tier Tier, outcome Outcome) {
	slot := &c.results[tier][outcome]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, xsync.NewCounter())
	}
	slot.Load().Inc()
}
