package main

import (
	"context"
	"errors"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/fencecache/fencecache"
)

func (w workload[K, V]) openOurs(t *trial) (*pod, error) {
	cfg := fencecache.Config{
		URL: t.url, Namespace: t.prefix, Secret: []byte("a secret only for benchmarks"),
		CommandTimeout: t.timeout, SteadyRenewal: w.steadyRenewal,
	}
	var metrics *sdkmetric.ManualReader
	if w.metrics {
		metrics = sdkmetric.NewManualReader()
		cfg.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics))
	}
	client, err := fencecache.Open(background, cfg)
	if err != nil {
		return nil, err
	}
	region, err := fencecache.NewRegion(client, regionName, w.region)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return &pod{
		read:             w.reader(t, region, w.values.glance),
		verify:           w.reader(t, region, w.values.inspect),
		readMany:         w.batchReader(t, region),
		invalidate:       func(i int) error { return region.Invalidate(background, w.keys.key(i)) },
		invalidateMany:   func(lo, hi int) error { return region.Invalidate(background, span(lo, hi, w.keys.key)...) },
		invalidateTag:    func(tag string) error { return region.InvalidateTag(background, tag) },
		invalidateRegion: func() error { return region.InvalidateRegion(background) },
		localHits: func() float64 {
			return float64(client.Stats().Regions[regionName].Results[fencecache.TierLocal][fencecache.OutcomeHit])
		},
		close: func() {
			if metrics != nil {
				var got metricdata.ResourceMetrics
				if err := metrics.Collect(background, &got); err != nil || len(got.ScopeMetrics) == 0 {
					t.fault("no metrics were collected (error: %v)", err)
				}
			}
			if err := client.Close(); err != nil {
				t.fault("close: %v", err)
			}
		},
	}, nil
}

func (w workload[K, V]) reader(t *trial, region *fencecache.Region[K, V], check check[V]) op {
	key := w.keys.key
	load := func(_ context.Context, key K) (V, error) { return w.load(t, w.keys.number(key)), nil } //nolint:unparam // a loader's signature
	if w.fetch {
		return func(i int) (int64, error) {
			result, err := region.Fetch(background, key(i), load)
			if err != nil {
				return 0, err
			}
			return check(result.Value, i)
		}
	}
	return func(i int) (int64, error) {
		value, err := region.GetOrLoad(background, key(i), load)
		if err != nil {
			return 0, err
		}
		return check(value, i)
	}
}

func (w workload[K, V]) batchReader(t *trial, region *fencecache.Region[K, V]) func(lo, hi int) error {
	load := func(_ context.Context, keys []K) (map[K]V, error) { //nolint:unparam // a loader's signature
		values := make(map[K]V, len(keys))
		for _, key := range keys {
			values[key] = w.load(t, w.keys.number(key))
		}
		return values, nil
	}
	return func(lo, hi int) error {
		keys := span(lo, hi, w.keys.key)
		values, err := region.GetOrLoadMany(background, keys, load)
		for i := 0; i < len(keys) && err == nil; i++ {
			_, err = w.values.glance(values[keys[i]], lo+i)
		}
		return err
	}
}

func (w workload[K, V]) load(t *trial, i int) V { return w.values.build(i, t.source.load(i)) }

// span lists the keys from number lo up to hi.
func span[K any](lo, hi int, key func(int) K) []K {
	keys := make([]K, hi-lo)
	for i := range keys {
		keys[i] = key(lo + i)
	}
	return keys
}
