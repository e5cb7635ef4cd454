package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/fencecachetest"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestInspectFollowsAnEntryThroughItsLife(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	sh, product := newShell(t, cache.Config()), newWords(t, cache.Client)
	look := func(want inspect.State) inspection {
		t.Helper()
		entry := jsonOf[inspection](sh, 0, "inspect", "product", "k")
		require.Equal(t, want, entry.State, entry.Reason)
		assert.Regexp(t, "^State +"+string(want), sh.exits(0, "inspect", "product", "k").stdout)
		return entry
	}
	load := func(during func(context.Context) (int64, error)) {
		_, _ = product.GetOrLoad(t.Context(), "k", func(ctx context.Context, _ string) (int64, error) { return during(ctx) })
	}

	assert.False(t, *look(inspect.Absent).RegionFound)
	loading, finish, finished := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(finished)
		load(func(context.Context) (int64, error) { close(loading); <-finish; return 7, nil })
	}()
	<-loading
	assert.Positive(t, look(inspect.Loading).Lease.EndsIn)
	close(finish)
	<-finished

	entry := look(inspect.Fresh)
	assert.InDelta(t, time.Hour.Milliseconds(), *entry.FreshFor, float64(time.Minute.Milliseconds()))
	assert.InDelta(t, 2*time.Hour.Milliseconds(), *entry.ExpiresIn, float64(time.Minute.Milliseconds()))
	assert.EqualValues(t, 7, *entry.Revision)
	assert.Nil(t, entry.Lease)
	assert.Empty(t, entry.Values, "a value is shown only on request")

	cache.Advance(90 * time.Minute)
	assert.Negative(t, *look(inspect.Stale).FreshFor)
	require.NoError(t, product.InvalidateRegion(t.Context()))
	assert.Contains(t, look(inspect.Invalidated).Reason, "region")
	require.NoError(t, product.InvalidateBefore(t.Context(), "k", 9))
	assert.EqualValues(t, 9, look(inspect.Invalidated).Floor.Revision)

	cache.Advance(24 * time.Hour)
	load(func(ctx context.Context) (int64, error) {
		fencecache.SetTTL(ctx, time.Hour)
		return 0, fencecache.ErrNotFound
	})
	look(inspect.NotFound)
	cache.Advance(24 * time.Hour)
	load(func(ctx context.Context) (int64, error) { fencecache.DontCache(ctx); return 1, nil })
	look(inspect.Uncacheable)
}

func TestInspectSaysWhatItCannotTellOfTags(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	sh, product := newShell(t, cache.Config()), newWords(t, cache.Client)
	product.read(1, "acme:1")
	both := []string{"inspect", "product", "acme:1", "--tag", "tagged", "--tag", "acme"}

	entry := jsonOf[inspection](sh, 0, both...)
	assert.Equal(t, inspect.Fresh, entry.State)
	assert.True(t, entry.TagsChecked)

	require.NoError(t, product.InvalidateTag(t.Context(), "acme"))
	assert.Equal(t, inspect.Invalidated, jsonOf[inspection](sh, 0, both...).State)
	for _, args := range [][]string{both[:3], both[:5]} {
		assert.Regexp(t, `fresh, unless a tag was invalidated.*\nTags +2, not checked`, sh.exits(0, args...).stdout)
	}
}

func TestInspectOnEntriesThatPodsCannotUse(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{Engine: testserver.Miniredis})
	newWords(t, s.pod).read(1, "k")
	key := jsonOf[inspection](s.shell, 0, "inspect", "product", "k").RedisKey
	good, err := s.Miniredis.Get(key)
	require.NoError(t, err)
	expired := strings.SplitN(good, "|", 6)
	expired[3], expired[4] = "1", "2"

	for raw, want := range map[string]inspect.State{
		"2|from the future": inspect.NewerSchema, "junk": inspect.Broken,
		strings.Join(expired, "|"): inspect.Expired, good[:len(good)-1]: inspect.Fresh,
	} {
		require.NoError(t, s.Miniredis.Set(key, raw))
		entry := jsonOf[inspection](s.shell, 0, "inspect", "product", "k", "--value")
		assert.Equal(t, want, entry.State)
		if want == inspect.Fresh {
			assert.Equal(t, "unreadable", entry.Values[0].Format)
		}
		after, err := s.Miniredis.Get(key)
		require.NoError(t, err)
		assert.Equal(t, raw, after)
	}
}

func cacheValue[V any](t *testing.T, pod *fencecache.Client, key string, cfg fencecache.RegionConfig[string, V], value V) {
	t.Helper()
	region, err := fencecache.NewRegion(pod, "values", cfg)
	require.NoError(t, err)
	_, err = region.GetOrLoad(t.Context(), key, func(context.Context, string) (V, error) { return value, nil })
	require.NoError(t, err)
}

func TestInspectShowsValuesReadably(t *testing.T) {
	t.Parallel()
	type product struct {
		Name  string
		Price int
	}
	cache := fencecachetest.New(t)
	sh, pod := newShell(t, cache.Config()), cache.Client
	asJSON, err := codec.JSON[product]()
	require.NoError(t, err)
	long := strings.Repeat("tea ", 500)

	cacheValue(t, pod, "text", fencecache.RegionConfig[string, string]{}, "a\tthé")
	cacheValue(t, pod, "digit", fencecache.RegionConfig[string, string]{}, "5")
	cacheValue(t, pod, "escape", fencecache.RegionConfig[string, string]{}, "\x1b[2J")
	cacheValue(t, pod, "compressed", fencecache.RegionConfig[string, string]{CompressAbove: 10}, long)
	cacheValue(t, pod, "bytes", fencecache.RegionConfig[string, []byte]{}, []byte{0x01})
	cacheValue(t, pod, "nil", fencecache.RegionConfig[string, []byte]{}, nil)
	cacheValue(t, pod, "negative", fencecache.RegionConfig[string, int]{}, -22)
	cacheValue(t, pod, "struct", fencecache.RegionConfig[string, product]{}, product{"thé 🍵\\u00e9\u0085", 120})
	cacheValue(t, pod, "json", fencecache.RegionConfig[string, product]{Codec: asJSON}, product{"tea", 120})
	cacheValue(t, pod, "map", fencecache.RegionConfig[string, map[string]product]{}, map[string]product{"a": {"tea", 120}})
	numberAsJSON, err := codec.JSON[int]()
	require.NoError(t, err)
	cacheValue(t, pod, "number", fencecache.RegionConfig[string, int]{Codec: numberAsJSON}, 123)
	for key, want := range map[string][2]string{
		"map": {"cbor", `[], [["a", ["tea", 120]]]`}, "number": {"json", "123"},
		"text": {"text", "a\tthé"}, "digit": {"text", "5"}, "escape": {"hex", "1b5b324a"}, "compressed": {"text", long},
		"bytes": {"hex", "01"}, "nil": {"nil", "nil"}, "negative": {"ambiguous", "5 as JSON, -22 as CBOR"},
		"struct": {"cbor", `["thé 🍵\\u00e9\u0085", 120]`}, "json": {"json", `{"Name":"tea","Price":120}`},
	} {
		value := jsonOf[inspection](sh, 0, "inspect", "values", key, "--value").Values[0]
		assert.Equal(t, want, [2]string{value.Format, value.Text}, key)
		assert.True(t, strings.HasSuffix(sh.exits(0, "inspect", "values", key, "--value").stdout, ":\n"+want[1]+"\n"), key)
	}

	cacheValue(t, pod, "text", fencecache.RegionConfig[string, int]{}, 1)
	assert.Len(t, jsonOf[inspection](sh, 0, "inspect", "values", "text", "--value").Values, 2, "one for each shape")
}
