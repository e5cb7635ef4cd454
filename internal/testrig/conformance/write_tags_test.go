package conformance

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestTagsMayHoldAnyText(t *testing.T) {
	texts := []string{"", " ", "a", "A", "a\x00", "{a}", "}{", "*", "a|b,c;d", "\r\nFLUSHALL\r\n", "\xff\xfe", "店", strings.Repeat("x", 64<<10)}
	cfg := productConfig{Tags: func(id int64) []string { return []string{texts[id], "all", "all"} }}
	ids := idRange(0, int64(len(texts)-1))
	onSome(t, []string{"miniredis", "acl"}, func(t *testing.T, e *env) {
		reader, writer := e.products(cfg), e.pod()
		countPrices(t, reader, ids, 1)
		for i, text := range texts {
			require.NoError(t, writer.InvalidateTag(t.Context(), text))
			require.Equal(t, i+1, countPrices(t, reader, ids, 2)[2], "tag %d clears its own entry and no other", i)
		}
		require.NoError(t, writer.InvalidateTag(t.Context(), "all"))
		require.Equal(t, map[int64]int{3: len(ids)}, countPrices(t, reader, ids, 3))
	})
}

func TestTagInvalidationCostsTheSameForAnyNumberOfEntries(t *testing.T) {
	onSome(t, []string{"redis7-standalone", "redis8-cluster"}, func(t *testing.T, e *env) {
		reader, writer := e.products(tagged), newGatedPod(e, productConfig{})
		for _, count := range []int64{10, 1000} {
			ids := idRange(1, count)
			countPrices(t, reader, ids, count)
			sent := writer.gate.sentDuring(func() { require.NoError(t, writer.InvalidateTag(t.Context(), "shop")) })
			require.Equal(t, 256, strings.Count(sent, ":tag\r\n"))
			require.LessOrEqual(t, strings.Count(sent, "\r\nDEL\r\n"), 256)
			require.Equal(t, 256, strings.Count(sent, ":hv1:"), "no entry is named")
			require.NotContains(t, sent, "SCAN")
			require.Equal(t, map[int64]int{1000: len(ids)}, countPrices(t, reader, ids, 1000))
		}
	})
}

func TestTenantPurgeReachesRegionsThatThePodNeverOpened(t *testing.T) {
	type key struct {
		Tenant string
		ID     int
	}
	cfg := fencecache.RegionConfig[key, string]{Tags: func(k key) []string { return []string{"tenant:" + k.Tenant} }}
	each(t, func(t *testing.T, e *env) {
		elsewhere := e.pod(func(c *fencecache.Config) { c.Namespace += ":other" })
		orders, users, foreign := region(t, e.pod(), "order", cfg), region(t, e.pod(), "user", cfg), region(t, elsewhere, "user", cfg)
		read := func(value string) (got []string) {
			for _, r := range []*fencecache.Region[key, string]{orders, users, foreign} {
				for _, tenant := range []string{"a", "b"} {
					got = append(got, fetchWith(t, r, key{tenant, 1}, func(context.Context, key) (string, error) { return value, nil }).Value)
				}
			}
			return got
		}
		for range 3 {
			read("old")
		}
		require.NoError(t, e.pod().InvalidateTag(t.Context(), "tenant:a"))
		require.Equal(t, []string{"new", "old", "new", "old", "old", "old"}, read("new"))
	})
}

func TestTagsLeaveNothingInRedis(t *testing.T) {
	t.Parallel()
	e := ownServer(t, testserver.Options{Engine: testserver.Miniredis})
	cfg := productConfig{HardTTL: time.Minute, Tags: func(id int64) []string { return []string{"shop", strconv.FormatInt(id, 10)} }}
	pod := newGatedPod(e, cfg)
	require.NoError(t, pod.InvalidateTag(t.Context(), "never used"))
	require.Empty(t, e.Miniredis.Keys())

	countPrices(t, pod.products, idRange(1, 50), 1)
	require.NoError(t, pod.InvalidateTag(t.Context(), "7"))
	require.NoError(t, pod.client.Close())
	require.NotEmpty(t, e.keysMatching(":tag"))
	e.Miniredis.FastForward(cfg.HardTTL * 5 / 4)
	require.Empty(t, e.Miniredis.Keys())
}

// A tag's key is shared by regions, so the one with the short TTL must not set its life for the other.
func TestTagOutlivesItsLongestLivedEntry(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		for _, ttl := range []time.Duration{time.Second, time.Hour, time.Second} {
			pod := e.products(productConfig{Tags: tagged.Tags, HardTTL: ttl, DisableJitter: true})
			require.NoError(t, pod.Invalidate(t.Context(), 1))
			require.True(t, fetchWith(t, pod, 1, gives(product{})).Stored)
		}
		tags := e.keysMatching(":tag")
		require.Len(t, tags, 1)
		require.InDelta(t, 4500, tags[0].ttl().Seconds(), 900)
	})
}

func TestTagLimits(t *testing.T) {
	tooLong := strings.Repeat("x", 64<<10+1)
	cfg := productConfig{Tags: func(id int64) (tags []string) {
		if id < 0 {
			return []string{tooLong}
		}
		for i := range id {
			tags = append(tags, strconv.FormatInt(i, 10))
		}
		return tags
	}}
	onSome(t, topologies, func(t *testing.T, e *env) {
		pod := e.products(cfg)
		rows, err := pod.GetOrLoadMany(t.Context(), []int64{0, 32, 33}, pricedAt(1))
		require.ErrorIs(t, err, fencecache.ErrInvalidKey)
		require.ErrorContains(t, err, "the limit is 32")
		require.Len(t, rows, 2)
		_, err = pod.GetOrLoad(t.Context(), -1, gives(product{}))
		require.ErrorIs(t, err, fencecache.ErrInvalidKey)

		require.ErrorIs(t, pod.InvalidateTag(t.Context(), tooLong, "31"), fencecache.ErrInvalidKey)
		require.Equal(t, map[int64]int{1: 1, 2: 1}, countPrices(t, pod, []int64{0, 32}, 2), "the good tag went ahead")
	})
}

func TestMemoryPerTagKey(t *testing.T) {
	t.Parallel()
	const count = 100
	e := ownServer(t, testserver.Options{})
	cfg := productConfig{DisableNearCache: true, Tags: func(id int64) []string { return []string{strconv.FormatInt(id, 10)} }}
	pod := e.products(cfg)
	countPrices(t, pod, idRange(1, count), 1)
	var total int
	for _, key := range e.keysMatching(":tag") {
		size, err := e.Nodes()[0].Do(t.Context(), "MEMORY", "USAGE", key.name).AsInt64()
		require.NoError(t, err)
		total += int(size)
	}
	t.Logf("MEMORY USAGE of a tag key: %d bytes", total/count)
	require.InDelta(t, 200, total/count, 80)
}
