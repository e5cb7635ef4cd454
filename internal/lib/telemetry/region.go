package telemetry

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/fencecache/fencecache/internal/lib/model"
)

// Region counts what happens in one region.
type Region struct {
	client *Client
	name   string
	attrs  []attribute.KeyValue
	timed  []metric.RecordOption
	traced []trace.SpanStartOption

	// Striped, because every read on every core adds to one of them.
	results [model.Tiers][model.Outcomes]atomic.Pointer[xsync.Counter]

	Fills  [model.FillOutcomes]atomic.Int64
	Claims [model.Claims]atomic.Int64

	loads, loadFailures, loading atomic.Int64

	Refusals, FenceLapses, Undecodable atomic.Int64
	ShadowChecks, ShadowMismatches     atomic.Int64

	warnings throttle
}

// RegionStats is a region's counts since it was opened.
type RegionStats struct {
	// Results counts keys read, by tier and outcome.
	Results [model.Tiers][model.Outcomes]int64
	// Fills counts loaded keys by what became of them.
	Fills [model.FillOutcomes]int64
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

// Count adds one result.
func (r *Region) Count(tier model.Tier, outcome model.Outcome) {
	slot := &r.results[tier][outcome]
	counter := slot.Load()
	if counter == nil {
		slot.CompareAndSwap(nil, xsync.NewCounter())
		counter = slot.Load()
	}
	counter.Inc()
}

// Stats reads the counters.
func (r *Region) Stats() RegionStats {
	s := RegionStats{
		Loads: r.loads.Load(), LoadFailures: r.loadFailures.Load(), Loading: r.loading.Load(),
		LeasesClaimed: r.Claims[model.Claimed].Load(), LeasesContended: r.Claims[model.Contended].Load(),
		Refusals: r.Refusals.Load(), FenceLapses: r.FenceLapses.Load(), Undecodable: r.Undecodable.Load(),
		ShadowChecks: r.ShadowChecks.Load(), ShadowMismatches: r.ShadowMismatches.Load(),
	}
	for tier := range model.Tiers {
		for outcome := range model.Outcomes {
			if counter := r.results[tier][outcome].Load(); counter != nil {
				s.Results[tier][outcome] = counter.Value()
			}
		}
	}
	for outcome := range model.FillOutcomes {
		s.Fills[outcome] = r.Fills[outcome].Load()
	}
	return s
}

// Load is a loader call in progress.
type Load struct {
	region  *Region
	span    trace.Span
	started time.Time
}

// StartLoad returns the context for the loader.
func (r *Region) StartLoad(ctx context.Context, keys int) (context.Context, Load) {
	r.loads.Add(1)
	r.loading.Add(1)
	ctx, span := r.client.startSpan(ctx, "fencecache.load", keys, r.traced)
	return ctx, Load{region: r, span: span, started: time.Now()}
}

// End takes the loader's error, or nil for a value or an absence.
func (l Load) End(ctx context.Context, err error) {
	r := l.region
	r.loading.Add(-1)
	options := r.timed
	if err != nil {
		r.loadFailures.Add(1)
		options = []metric.RecordOption{metric.WithAttributes(r.attrs...), metric.WithAttributes(errorType(err))}
	}
	r.client.loadTime.Record(ctx, time.Since(l.started).Seconds(), options...)
	endSpan(l.span, err)
}

// Warn logs about one entry, at most once a second for each message.
func (r *Region) Warn(message, redisKey string, attrs ...slog.Attr) {
	if r.warnings.allow(message) {
		attrs = append(attrs, slog.String("region", r.name), slog.String("redis_key", redisKey))
		r.client.Log.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
	}
}

// ErrorType describes an error from users' code for a log, without its text.
func ErrorType(err error) slog.Attr {
	return slog.String("error_type", errorType(err).Value.AsString())
}
