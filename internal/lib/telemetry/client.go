// Package telemetry counts, traces and logs. No caller's key or tag passes
// through it, nor the text of a loader's error, which may quote one.
package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/model"
)

// Scope is the name of the meter and the tracer.
const Scope = "github.com/fencecache/fencecache"

const (
	namespaceKey = attribute.Key("fencecache.namespace")
	regionKey    = attribute.Key("fencecache.region")
	tierKey      = attribute.Key("fencecache.tier")
	outcomeKey   = attribute.Key("fencecache.outcome")
	keyCountKey  = attribute.Key("fencecache.key.count")
)

// Client is the telemetry of one client.
type Client struct {
	Log *slog.Logger

	namespace    attribute.KeyValue
	tracer       trace.Tracer
	traced       []trace.SpanStartOption
	meter        metric.Meter
	loadTime     metric.Float64Histogram
	registration metric.Registration

	invalidations [model.InvalidationOutcomes]atomic.Int64
	warnings      throttle

	mu      sync.Mutex
	regions map[string]*Region
}

// Stats is a client's counts since it was opened, and its present state.
type Stats struct {
	// Regions is keyed by name.
	Regions map[string]RegionStats
	// Nodes are the Redis primaries.
	Nodes []conn.NodeStatus
	// Invalidations counts calls by outcome.
	Invalidations [model.InvalidationOutcomes]int64
	// PendingInvalidations is the number of Redis keys that await a retry.
	PendingInvalidations int
}

// New returns telemetry that publishes no counter until Publish.
func New(namespace string, log *slog.Logger, meters metric.MeterProvider, tracers trace.TracerProvider) (*Client, error) {
	c := &Client{
		Log: log, namespace: namespaceKey.String(namespace), regions: map[string]*Region{},
		tracer: tracers.Tracer(Scope), meter: meters.Meter(Scope),
	}
	c.traced = []trace.SpanStartOption{trace.WithAttributes(c.namespace)}
	var err error
	c.loadTime, err = c.meter.Float64Histogram("fencecache.load.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of loader calls."),
		metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10))
	return c, err
}

// Region returns the counters of the region with this name.
func (c *Client) Region(name string) *Region {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.regions[name] == nil {
		attrs := []attribute.KeyValue{c.namespace, regionKey.String(name)}
		c.regions[name] = &Region{
			client: c, name: name, attrs: slices.Clip(attrs),
			timed:  []metric.RecordOption{metric.WithAttributes(attrs...)},
			traced: []trace.SpanStartOption{trace.WithAttributes(attrs...)},
		}
	}
	return c.regions[name]
}

// Stats reads the counters.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Stats{Regions: make(map[string]RegionStats, len(c.regions))}
	for name, r := range c.regions {
		s.Regions[name] = r.Stats()
	}
	for outcome := range model.InvalidationOutcomes {
		s.Invalidations[outcome] = c.invalidations[outcome].Load()
	}
	return s
}

// StartInvalidation returns the function that ends the call.
func (c *Client) StartInvalidation(ctx context.Context, targets int) func(model.InvalidationOutcome, error) {
	_, span := c.startSpan(ctx, "fencecache.invalidate", targets, c.traced)
	return func(outcome model.InvalidationOutcome, err error) {
		c.invalidations[outcome].Add(1)
		span.SetAttributes(outcomeKey.String(outcome.String()))
		endSpan(span, err)
		if err != nil && c.warnings.allow("invalidation") {
			c.Log.WarnContext(ctx, "fencecache: an invalidation failed", "error", err)
		}
	}
}

func (c *Client) startSpan(ctx context.Context, name string, keys int, options []trace.SpanStartOption) (context.Context, trace.Span) {
	ctx, span := c.tracer.Start(ctx, name, options...)
	if span.IsRecording() {
		span.SetAttributes(keyCountKey.Int(keys))
	}
	return ctx, span
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetAttributes(errorType(err))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

func errorType(err error) attribute.KeyValue {
	return attribute.String("error.type", fmt.Sprintf("%T", err))
}

// throttle lets each of a fixed set of messages through once a second.
type throttle struct {
	mu   sync.Mutex
	last map[string]time.Time
}

func (t *throttle) allow(message string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.last[message]) < time.Second {
		return false
	}
	if t.last == nil {
		t.last = map[string]time.Time{}
	}
	t.last[message] = time.Now()
	return true
}
