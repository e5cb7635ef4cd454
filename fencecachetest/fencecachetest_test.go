package fencecachetest_test

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/fencecachetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	config = fencecache.RegionConfig[string, int64]
	region = *fencecache.Region[string, int64]
)

func newRegion(t *testing.T, client *fencecache.Client, cfg config) region {
	t.Helper()
	r, err := fencecache.NewRegion(client, "price", cfg)
	require.NoError(t, err)
	return r
}

func source(value int64) func(context.Context, string) (int64, error) {
	return func(context.Context, string) (int64, error) { return value, nil }
}

// expect reads the key "k" while the source holds a value.
func expect(t *testing.T, r region, holds, want int64, outcome fencecache.Outcome) {
	t.Helper()
	result, err := r.Fetch(t.Context(), "k", source(holds))
	require.NoError(t, err)
	require.Equal(t, outcome.String(), result.Outcome.String())
	require.Equal(t, want, result.Value)
}

func TestAdvanceCrossesExpiriesOnEveryPod(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	cfg := config{SoftTTL: time.Hour, HardTTL: 10 * time.Hour, DisableJitter: true}
	one, two := newRegion(t, cache.Client, cfg), newRegion(t, cache.NewPod(), cfg)
	for round := range int64(5) {
		first, second := 2*round, 2*round+1
		expect(t, one, first, first, fencecache.OutcomeLoaded)
		cache.Advance(59 * time.Minute)
		for range 3 { // which leaves a local copy
			expect(t, two, -1, first, fencecache.OutcomeHit)
		}
		cache.Advance(time.Minute)
		expect(t, two, second, second, fencecache.OutcomeRefreshed)
		cache.Advance(10 * time.Hour)
	}
}

func TestAdvanceEndsAnAbsence(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	r := newRegion(t, cache.Client, config{NegativeTTL: time.Minute})
	_, err := r.GetOrLoad(t.Context(), "k", func(context.Context, string) (int64, error) { return 0, fencecache.ErrNotFound })
	require.ErrorIs(t, err, fencecache.ErrNotFound)
	_, err = r.GetOrLoad(t.Context(), "k", source(1))
	require.ErrorIs(t, err, fencecache.ErrNotFound)

	cache.Advance(time.Minute)
	expect(t, r, 1, 1, fencecache.OutcomeLoaded)
}

func TestAdvanceEndsAFloor(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t, func(cfg *fencecache.Config) { cfg.FloorTTL = time.Hour })
	r := newRegion(t, cache.Client, config{Revision: func(v int64) int64 { return v }})
	require.NoError(t, r.InvalidateBefore(t.Context(), "k", 7))

	cache.Advance(59 * time.Minute)
	_, err := r.GetOrLoad(t.Context(), "k", source(6))
	require.ErrorAs(t, err, new(*fencecache.BelowFloorError))

	cache.Advance(time.Minute)
	expect(t, r, 6, 6, fencecache.OutcomeLoaded)
}

func TestAdvanceExpiresRedisKeys(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	expect(t, newRegion(t, cache.Client, config{}), 1, 1, fencecache.OutcomeLoaded)
	option := rueidis.MustParseURL(cache.Config().URL)
	option.DisableCache, option.ForceSingleClient = true, true
	redis, err := rueidis.NewClient(option)
	require.NoError(t, err)
	defer redis.Close()
	stored := func() []string {
		names, err := redis.Do(t.Context(), redis.B().Keys().Pattern("*:price:*").Build()).AsStrSlice()
		require.NoError(t, err)
		return names
	}

	require.NotEmpty(t, stored())
	cache.Advance(time.Hour)
	assert.Empty(t, stored())
}

func TestRestoreLandsQueuedInvalidations(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	writer, reader, idle := newRegion(t, cache.Client, config{}), newRegion(t, cache.NewPod(), config{}), newRegion(t, cache.NewPod(), config{})
	expect(t, reader, 0, 0, fencecache.OutcomeLoaded)
	for price := int64(1); price <= 8; price++ {
		cache.Fail()
		expect(t, reader, price, price, fencecache.OutcomeBypassed)
		if price%2 == 0 {
			require.ErrorIs(t, writer.InvalidateRegion(t.Context()), fencecache.ErrNotApplied)
		} else {
			require.ErrorIs(t, writer.Invalidate(t.Context(), "k"), fencecache.ErrNotApplied)
		}

		cache.Restore()
		expect(t, idle, price, price, fencecache.OutcomeLoaded)
		expect(t, reader, -1, price, fencecache.OutcomeHit)
		expect(t, writer, -1, price, fencecache.OutcomeHit)
	}
}

func TestRestoreWhileOthersRead(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	r := newRegion(t, cache.Client, config{})
	expect(t, r, 1, 1, fencecache.OutcomeLoaded)
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	readers.Go(func() {
		for ctx.Err() == nil {
			_, _ = r.GetOrLoad(ctx, "other", source(1))
			runtime.Gosched()
		}
	})
	for range 10 {
		cache.Fail()
		cache.Restore()
		expect(t, r, -1, 1, fencecache.OutcomeHit)
	}
}

func TestPodsThatComeAndGoDuringAFailure(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	cache.Restore() // without Fail, it has nothing to wait for
	require.NoError(t, cache.NewPod().Close())

	cache.Fail()
	own, err := fencecache.Open(t.Context(), cache.Config())
	require.NoError(t, err)
	cache.Adopt(own)
	adopted, added := newRegion(t, own, config{}), newRegion(t, cache.NewPod(), config{})
	expect(t, added, 1, 1, fencecache.OutcomeBypassed)

	cache.Restore()
	expect(t, adopted, 2, 2, fencecache.OutcomeLoaded)
	expect(t, added, -1, 2, fencecache.OutcomeHit)

	cache.Fail() // and the test may end like this
	require.Error(t, added.Invalidate(t.Context(), "k"))
}

func TestAPodWithAnotherSecret(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	other := cache.NewPod(func(cfg *fencecache.Config) { cfg.Secret = []byte("another secret, as long") })
	expect(t, newRegion(t, cache.Client, config{}), 1, 1, fencecache.OutcomeLoaded)
	expect(t, newRegion(t, other, config{}), 2, 2, fencecache.OutcomeLoaded)
}

type fatalT struct{ *testing.T }

func (fatalT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestMisuseFailsTheTest(t *testing.T) {
	t.Parallel()
	assert.PanicsWithValue(t, "fencecachetest: Advance(-1s): time cannot go back", func() {
		fencecachetest.New(fatalT{t}).Advance(-time.Second)
	})
	assert.PanicsWithValue(t, "fencecachetest: fencecache: Config.Namespace must not be empty", func() {
		fencecachetest.New(fatalT{t}, func(cfg *fencecache.Config) { cfg.Namespace = "" })
	})
}

func TestLinksNoDocker(t *testing.T) {
	t.Parallel()
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(deps), "miniredis")
	assert.NotRegexp(t, "testcontainers|moby|docker|cobra", string(deps))
}
