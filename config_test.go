package fencecache_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

type textConfig = fencecache.RegionConfig[string, string]

func configFor(url string) fencecache.Config {
	return fencecache.Config{
		URL: url, Namespace: "test:shop", Secret: []byte("a secret for the tests"),
		CommandTimeout: 10 * time.Second, Logger: slog.New(slog.DiscardHandler),
	}
}

func openClient(t *testing.T, url string) *fencecache.Client {
	t.Helper()
	client, err := fencecache.Open(t.Context(), configFor(url))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func miniredisURL(t *testing.T) string {
	t.Helper()
	return "redis://" + miniredis.RunT(t).Addr()
}

func echo(_ context.Context, key string) (string, error) { return key, nil }

func TestOpenNamesTheFieldAndShowsNoSecret(t *testing.T) {
	addr := miniredis.RunT(t).Addr()
	for _, c := range []struct {
		field  string
		change func(*fencecache.Config)
	}{
		{"URL", func(c *fencecache.Config) { c.URL = "" }},
		{"URL", func(c *fencecache.Config) { c.URL = addr }},
		{"URL", func(c *fencecache.Config) { c.URL = "http://:hunter2@" + addr }},
		{"URL", func(c *fencecache.Config) { c.URL = "redis://:hunter2%@" + addr }},
		{"URL", func(c *fencecache.Config) { c.URL += "?password=hunter2" }},
		{"Namespace", func(c *fencecache.Config) { c.Namespace = "" }},
		{"Namespace", func(c *fencecache.Config) { c.Namespace = "{shop}" }},
		{"Secret", func(c *fencecache.Config) { c.Secret = nil }},
		{"Secret", func(c *fencecache.Config) { c.Secret = []byte("hunter2 hunter2") }},
		{"KeyVersion", func(c *fencecache.Config) { c.KeyVersion = -1 }},
		{"AlsoInvalidate.Secret", func(c *fencecache.Config) { c.AlsoInvalidate = &fencecache.Identity{Secret: []byte("hunter2")} }},
		{"CommandTimeout", func(c *fencecache.Config) { c.CommandTimeout = -time.Second }},
		{"CommandTimeout", func(c *fencecache.Config) { c.CommandTimeout = 200 }},
		{"FloorTTL", func(c *fencecache.Config) { c.FloorTTL = 300 }},
		{"MaxConcurrentLoads", func(c *fencecache.Config) { c.MaxConcurrentLoads = -1 }},
		{"MaxPendingInvalidations", func(c *fencecache.Config) { c.MaxPendingInvalidations = -1 }},
		{"Mode", func(c *fencecache.Config) { c.Mode = 9 }},
		{"Rueidis", func(c *fencecache.Config) { c.Rueidis = func(o *rueidis.ClientOption) { o.InitAddress = nil } }},
	} {
		cfg := configFor("redis://" + addr)
		c.change(&cfg)
		_, err := fencecache.Open(t.Context(), cfg)
		require.ErrorContains(t, err, "Config."+c.field)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotContains(t, err.Error(), "%!")
	}
}

func TestOpenReportsEveryMistakeAtOnce(t *testing.T) {
	_, err := fencecache.Open(t.Context(), fencecache.Config{})
	for _, field := range []string{"URL", "Namespace", "Secret"} {
		require.ErrorContains(t, err, "Config."+field)
	}
}

func TestNewRegionNamesTheField(t *testing.T) {
	client := openClient(t, miniredisURL(t))
	for _, c := range []struct {
		field string
		cfg   textConfig
	}{
		{"SoftTTL", textConfig{SoftTTL: time.Hour, HardTTL: time.Minute}},
		{"SoftTTL", textConfig{SoftTTL: 30}},
		{"SoftTTL", textConfig{SoftTTL: -time.Second}},
		{"HardTTL", textConfig{HardTTL: 300}},
		{"HardTTL", textConfig{HardTTL: 300_000}},
		{"HardTTL", textConfig{HardTTL: math.MaxInt64}},
		{"NegativeTTL", textConfig{NegativeTTL: 10}},
		{"Jitter", textConfig{Jitter: 10}},
		{"Jitter", textConfig{Jitter: -0.1}},
		{"Jitter", textConfig{Jitter: math.NaN()}},
		{"SourceLag", textConfig{SourceLag: 2}},
		{"CompressAbove", textConfig{CompressAbove: -1}},
		{"MaxValueBytes", textConfig{MaxValueBytes: 1 << 30}},
		{"NearCacheBytes", textConfig{NearCacheBytes: -1}},
		{"ServeDuringOutage", textConfig{ServeDuringOutage: time.Minute, DisableNearCache: true}},
		{"LoadTimeout", textConfig{LoadTimeout: -time.Second}},
		{"LeaseWait", textConfig{LeaseWait: 5}},
		{"BulkheadWait", textConfig{BulkheadWait: -time.Second}},
		{"WaitTimeout", textConfig{WaitTimeout: -time.Second}},
		{"MaxConcurrentLoads", textConfig{MaxConcurrentLoads: -1}},
		{"MaxKeysInFlight", textConfig{MaxKeysInFlight: -1}},
		{"MaxWaitersPerKey", textConfig{MaxWaitersPerKey: -1}},
		{"MaxBatchSize", textConfig{MaxBatchSize: -1}},
		{"ShadowRate", textConfig{ShadowRate: 50}},
	} {
		_, err := fencecache.NewRegion(client, "product", c.cfg)
		require.ErrorContains(t, err, "RegionConfig."+c.field)
		assert.NotContains(t, err.Error(), "\n", "one mistake gives one complaint")
	}
}

func TestTheExtremesOfEachSettingWork(t *testing.T) {
	const tenYears = 87600 * time.Hour
	client := openClient(t, miniredisURL(t))
	for i, cfg := range []textConfig{
		{HardTTL: 10 * time.Millisecond, Jitter: 0.5},
		{HardTTL: tenYears, NegativeTTL: tenYears, LoadTimeout: tenYears},
		{NearCacheBytes: 1, MaxValueBytes: 3},
		{NearCacheBytes: math.MaxInt64, MaxConcurrentLoads: math.MaxInt, MaxKeysInFlight: math.MaxInt, MaxWaitersPerKey: math.MaxInt},
	} {
		r, err := fencecache.NewRegion(client, fmt.Sprint("region", i), cfg)
		require.NoError(t, err)
		for read := range 4 {
			got, err := r.Fetch(t.Context(), "key", echo)
			require.NoError(t, err)
			assert.Equal(t, "key", got.Value)
			assert.True(t, got.Stored || read > 0, "config %d", i)
		}
	}
}

func TestNewRegionRefusesNamesAndTypesThatCannotWork(t *testing.T) {
	client := openClient(t, miniredisURL(t))
	_, err := fencecache.NewRegion(client, "a{b}", textConfig{})
	require.ErrorContains(t, err, "name")
	_, err = fencecache.NewRegion(nil, "product", textConfig{})
	require.ErrorContains(t, err, "client")
	_, err = fencecache.NewRegion(client, "product", fencecache.RegionConfig[*int, string]{})
	require.ErrorContains(t, err, "key type")
	_, err = fencecache.NewRegion(client, "product", fencecache.RegionConfig[string, struct{ Extra error }]{})
	require.ErrorContains(t, err, "Extra")
}

func TestReadsRefuseBadArguments(t *testing.T) {
	r, err := fencecache.NewRegion(openClient(t, miniredisURL(t)), "product", textConfig{})
	require.NoError(t, err)
	_, err = r.GetOrLoad(t.Context(), "key", nil)
	require.ErrorContains(t, err, "loader is nil")

	longest := strings.Repeat("k", 64<<10)
	_, err = r.GetOrLoad(t.Context(), longest, echo)
	require.NoError(t, err)
	_, err = r.GetOrLoad(t.Context(), longest+"k", echo)
	require.ErrorIs(t, err, fencecache.ErrInvalidKey)
	assert.NotContains(t, err.Error(), "kkk")
}
