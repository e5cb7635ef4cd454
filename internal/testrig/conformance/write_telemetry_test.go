package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testlog"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// podTelemetry is everything that a pod reports.
type podTelemetry struct {
	log    testlog.Buffer
	reader *sdkmetric.ManualReader
	spans  *tracetest.SpanRecorder
	tracer trace.Tracer
}

func (w *podTelemetry) install(c *fencecache.Config) {
	c.Logger = w.log.Logger()
	w.reader, w.spans = sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
	c.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(w.reader))
	c.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(w.spans))
	w.tracer = c.TracerProvider.Tracer("the application")
}

// metrics returns each point under its name and the values of its attributes,
// other than the namespace and the server. A histogram gives its count.
func (w *podTelemetry) metrics(t *testing.T) map[string]int64 {
	t.Helper()
	var collected metricdata.ResourceMetrics
	require.NoError(t, w.reader.Collect(t.Context(), &collected))
	points := map[string]int64{}
	add := func(name string, attrs attribute.Set, value int64) {
		require.True(t, attrs.HasValue("fencecache.namespace"), name)
		for _, attr := range attrs.ToSlice() {
			if attr.Key != "fencecache.namespace" && !strings.HasPrefix(string(attr.Key), "server.") {
				name += " " + attr.Value.String()
			}
		}
		points[name] += value
	}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			require.Regexp(t, `^fencecache(\.[a-z_]+)+$`, m.Name)
			require.NotEmpty(t, m.Unit, m.Name)
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					add(m.Name, p.Attributes, p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					add(m.Name, p.Attributes, int64(p.Count))
				}
			}
		}
	}
	return points
}

func TestMetricsAndStatsCountWhatHappened(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		var w podTelemetry
		db, pod := newSource(), newGatedPod(e, productConfig{DisableNearCache: true}, w.install)
		for id := range int64(5) {
			db.commit(id, 10000)
		}
		fetch(t, pod.products, 1, db)
		fetch(t, pod.products, 1, db)
		_, err := pod.GetOrLoad(t.Context(), 2, func(context.Context, int64) (product, error) { return product{}, errors.New("down") })
		require.Error(t, err)

		late := holdRead(t, pod.products, 3, db)
		require.EqualValues(t, 1, w.metrics(t)["fencecache.bulkhead.usage product"])
		require.NoError(t, pod.Invalidate(t.Context(), 1, 3))
		mustArrive(t, late.finish())

		pod.isolate()
		require.Error(t, pod.Invalidate(t.Context(), 1, 2))
		fetch(t, pod.products, 1, db)
		require.Subset(t, w.metrics(t), map[string]int64{
			"fencecache.reads loaded product source":   2,
			"fencecache.reads hit product redis":       1,
			"fencecache.reads failed product source":   1,
			"fencecache.reads bypassed product source": 1,
			"fencecache.fills stored product":          1,
			"fencecache.fills invalidated product":     1,
			"fencecache.load.duration product":         3,
			"fencecache.load.duration _OTHER product":  1,
			"fencecache.lease.claims claimed product":  3,
			"fencecache.bulkhead.usage product":        0,
			"fencecache.invalidations invalidated":     1,
			"fencecache.invalidations not_applied":     1,
			"fencecache.invalidation.pending":          2,
			"fencecache.breaker.open":                  1,
		})
		stats := pod.client.Stats()
		require.EqualValues(t, 1, stats.Invalidations[adapter.NotApplied])
		require.EqualValues(t, 1, stats.Regions["product"].Results[fencecache.TierRedis][fencecache.OutcomeHit])
		require.EqualValues(t, 1, stats.Regions["product"].LoadFailures)
		require.Error(t, stats.Nodes[0].Err)

		pod.rejoin()
		require.Subset(t, w.metrics(t), map[string]int64{"fencecache.invalidation.pending": 0, "fencecache.breaker.open": 0})
		for _, message := range []string{"node is down", "an invalidation failed", "node is back"} {
			poll.Await(t, "the log has "+message, func() bool { return strings.Contains(w.log.String(), message) })
		}
		require.NoError(t, pod.client.Close())
		require.NotContains(t, w.metrics(t), "fencecache.breaker.open", "a closed client reports no state")
	})
}

func TestMetricsShowLeaseContentionAndFenceLapses(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		var w podTelemetry
		db, pod, other := newSource(), e.products(productConfig{}, w.install), e.products(productConfig{})
		db.commit(1, 10000)
		first := holdRead(t, other, 1, db)
		second := fetchAsync(t.Context(), pod, 1, db.load)
		poll.Await(t, "the wait for the lease is counted", func() bool { return w.metrics(t)["fencecache.lease.claims contended product"] == 1 })
		require.NoError(t, errors.Join(mustArrive(t, first.finish()).err, mustArrive(t, second).err))

		warm(t, pod, 1, db)
		time.Sleep(4 * fence.Width) // the fence lapses while nobody reads
		poll.Await(t, "a lapse is counted", func() bool {
			fetch(t, pod, 1, db)
			return w.metrics(t)["fencecache.fence.lapses product"] > 0
		})
	})
}

func TestSpansJoinTheCallersTrace(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		var w podTelemetry
		pod := newGatedPod(e, productConfig{}, w.install)
		ctx, request := w.tracer.Start(t.Context(), "request")
		var inLoader trace.SpanContext
		_, err := pod.GetOrLoadMany(ctx, []int64{1, 2, 3}, func(ctx context.Context, ids []int64) (map[int64]product, error) {
			inLoader = trace.SpanContextFromContext(ctx)
			return pricedAt(1)(ctx, ids)
		})
		require.NoError(t, err)
		pod.isolate()
		require.Error(t, pod.Invalidate(ctx, 1, 2))
		pod.rejoin()

		spans := w.spans.Ended()
		require.Len(t, spans, 3)
		load, invalidate := spans[0], spans[1]
		require.Equal(t, "fencecache.load", load.Name())
		require.Equal(t, request.SpanContext(), load.Parent())
		require.Equal(t, inLoader, load.SpanContext())
		require.Subset(t, load.Attributes(), []attribute.KeyValue{attribute.String("fencecache.region", "product"), attribute.Int("fencecache.key.count", 3)})
		require.Equal(t, "fencecache.invalidate", invalidate.Name())
		require.Equal(t, request.SpanContext(), invalidate.Parent())
		require.Equal(t, codes.Error, invalidate.Status().Code)
		require.Contains(t, invalidate.Attributes(), attribute.String("fencecache.outcome", "not_applied"))
		require.Contains(t, invalidate.Attributes(), attribute.String("error.type", "not_applied"))
	})
}

func TestNoKeyOrTagIsReported(t *testing.T) {
	const id, tag = int64(0x5ec2e7c0ffee), "tenant-confidential"
	cfg := bytesConfig{
		Codec: faultyBytesCodec{}, MaxValueBytes: 10, ShadowRate: 1, ShadowGrace: time.Millisecond,
		Tags: func(int64) []string { return []string{tag} },
	}
	onOne(t, func(t *testing.T, e *env) {
		var w podTelemetry
		pod := newGatedPod(e, productConfig{}, w.install)
		r, ctx := region(t, pod.client, "value", cfg), t.Context()
		sent := pod.gate.sentDuring(func() {
			for _, load := range []func(context.Context, int64) ([]byte, error){
				func(_ context.Context, id int64) ([]byte, error) { return nil, fmt.Errorf("no row %d of %s", id, tag) },
				func(_ context.Context, id int64) ([]byte, error) { panic(fmt.Sprint(id, tag)) },
				gives([]byte("over the size limit")), gives([]byte("garbled")), gives([]byte("good")), gives([]byte("changed")),
			} {
				_, _ = r.GetOrLoad(ctx, id, load)
			}
			poll.Await(t, "the mismatch is logged", func() bool { return strings.Contains(w.log.String(), "differs") })
			assert.NoError(t, errors.Join(r.Invalidate(ctx, id), r.InvalidateTag(ctx, tag)))
		})
		pod.isolate()
		failed := errors.Join(r.InvalidateTag(ctx, tag, strings.Repeat(tag, 10_000)), r.Invalidate(ctx, id))
		require.Error(t, failed)

		for _, message := range []string{"panicked", "MaxValueBytes", "cannot be decoded", "invalidation failed"} {
			require.Contains(t, w.log.String(), message)
		}
		for where, text := range map[string]string{
			"Redis": sent, "the log": w.log.String(), "an invalidation's error": failed.Error(), "the metrics": fmt.Sprint(w.metrics(t)),
			"Stats": fmt.Sprintf("%+v", pod.client.Stats()), "the spans": fmt.Sprintf("%+v", tracetest.SpanStubsFromReadOnlySpans(w.spans.Ended())),
		} {
			for _, private := range []string{tag, fmt.Sprint(id), fmt.Sprintf("%x", id), string(e.config().Secret)} {
				assert.False(t, strings.Contains(text, private), "%q is in %s", private, where) //nolint:testifylint // the text is too long to print
			}
		}
		pod.rejoin()
	})
}

// It is not parallel, because allocations are counted for the whole process.
func TestHotHitAllocatesNothingWithMetricsOn(t *testing.T) {
	var w podTelemetry
	e := ownServer(t, testserver.Options{})
	db, pod := newSource(), e.products(tagged, w.install)
	db.commit(1, 10000)
	ctx, load := t.Context(), db.load
	// The average leaves out the renewals of the fence and the near cache's upkeep, unless the machine is very busy.
	var runs []float64
	for range 5 {
		warm(t, pod, 1, db)
		runs = append(runs, testing.AllocsPerRun(1000, func() { _, _ = pod.GetOrLoad(ctx, 1, load) }))
	}
	require.Zero(t, slices.Min(runs))
	require.GreaterOrEqual(t, w.metrics(t)["fencecache.reads hit product local"], int64(1000))
}

func TestASpanNamesTheKindOfFailure(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		var w podTelemetry
		r := e.products(productConfig{}, w.install)
		for want, load := range map[string]func(context.Context, int64) (product, error){
			"*conformance.queryError": failsWith(errors.Join(errSourceFailed, fmt.Errorf("%w", fencecache.Permanent(&queryError{})))),
			"_OTHER":                  failingLoad,
			"deadline_exceeded":       failsWith(fmt.Errorf("query: %w", context.DeadlineExceeded)),
			"panic":                   func(context.Context, int64) (product, error) { panic("boom") },
			"recursive_load":          func(ctx context.Context, id int64) (product, error) { return r.GetOrLoad(ctx, id, failingLoad) },
		} {
			w.spans.Reset()
			_, err := r.GetOrLoad(t.Context(), 1, load)
			require.Error(t, err)
			require.Contains(t, w.spans.Ended()[0].Attributes(), attribute.String("error.type", want))
		}
	})
}
