package fencecache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

const (
	regionKey  = attribute.Key("fencecache.region")
	outcomeKey = attribute.Key("fencecache.outcome")
)

// instruments is a client's use of OpenTelemetry.
type instruments struct {
	namespace     attribute.KeyValue
	tracer        trace.Tracer
	meter         metric.Meter
	loadTime      metric.Float64Histogram
	registration  metric.Registration
	invalidations [adapter.InvalidationOutcomes]atomic.Int64
}

func newInstruments(cfg *Config) *instruments {
	return &instruments{
		namespace: attribute.String("fencecache.namespace", cfg.Namespace),
		tracer:    cmp.Or(cfg.TracerProvider, otel.GetTracerProvider()).Tracer(telemetry.Scope),
		meter:     cmp.Or(cfg.MeterProvider, otel.GetMeterProvider()).Meter(telemetry.Scope),
	}
}

func (in *instruments) startSpan(ctx context.Context, name string, keys int, attrs []attribute.KeyValue) (context.Context, trace.Span) {
	ctx, span := in.tracer.Start(ctx, name)
	if span.IsRecording() {
		span.SetAttributes(append(slices.Clip(attrs), attribute.Int("fencecache.key.count", keys))...)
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

func (in *instruments) startInvalidation(ctx context.Context, targets int) func(adapter.InvalidationOutcome, error) {
	_, span := in.startSpan(ctx, "fencecache.invalidate", targets, []attribute.KeyValue{in.namespace})
	return func(outcome adapter.InvalidationOutcome, err error) {
		in.invalidations[outcome].Add(1)
		span.SetAttributes(outcomeKey.String(outcome.String()))
		endSpan(span, err)
	}
}

// loadTracer is the executor.Tracer of one region.
type loadTracer struct {
	*instruments
	attrs     []attribute.KeyValue
	succeeded []metric.RecordOption
}

func (in *instruments) ofLoads(region string) *loadTracer {
	attrs := []attribute.KeyValue{in.namespace, regionKey.String(region)}
	return &loadTracer{in, attrs, []metric.RecordOption{metric.WithAttributes(attrs...)}}
}

func (t *loadTracer) StartLoad(ctx context.Context, keys int) context.Context {
	ctx, _ = t.startSpan(ctx, "fencecache.load", keys, t.attrs)
	return ctx
}

func (t *loadTracer) EndLoad(ctx context.Context, took time.Duration, err error) {
	options := t.succeeded
	if err != nil {
		options = []metric.RecordOption{metric.WithAttributes(append(slices.Clip(t.attrs), errorType(err))...)}
	}
	t.loadTime.Record(ctx, took.Seconds(), options...)
	endSpan(trace.SpanFromContext(ctx), err)
}

// errorKinds is in order of precedence, since one error may match several.
var errorKinds = []struct {
	err  error
	name string
}{
	{ErrClosed, "closed"}, {ErrIdentityMismatch, "identity_mismatch"}, {ErrIndeterminate, "indeterminate"},
	{ErrNotApplied, "not_applied"}, {ErrInvalidKey, "invalid_key"}, {ErrLoadTimeout, "load_timeout"},
	{ErrRecursiveLoad, "recursive_load"}, {ErrWaitTimeout, "wait_timeout"}, {ErrBulkheadFull, "bulkhead_full"},
	{ErrTooManyKeys, "too_many_keys"}, {ErrTooManyWaiters, "too_many_waiters"},
	{context.DeadlineExceeded, "deadline_exceeded"}, {context.Canceled, "canceled"},
}

func errorType(err error) attribute.KeyValue {
	const key = attribute.Key("error.type")
	if _, ok := errors.AsType[*PanicError](err); ok {
		return key.String("panic")
	}
	for _, kind := range errorKinds {
		if errors.Is(err, kind.err) {
			return key.String(kind.name)
		}
	}
	return key.String(telemetry.ErrorType(err))
}
