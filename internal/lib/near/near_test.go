package near_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/near"
)

var names = []string{"entry", "region:gen"}

func inline(upkeep func()) { upkeep() }

func TestACopyNeedsItsFenceItsFreshnessAndItsMark(t *testing.T) {
	versions := fence.NewVersions()
	c := near.Copy[int]{Fence: fence.Fixed(0), Until: mono.Time(time.Hour), Mark: versions.Mark(names)}
	lapse := mono.Time(fence.Width)
	assert.True(t, c.Serves(lapse-1))
	assert.False(t, c.Serves(lapse))
	assert.True(t, c.Intact(lapse))

	c.Until = 100
	assert.True(t, c.Serves(99))
	assert.False(t, c.Serves(100))

	versions.Bump(names[0])
	assert.False(t, c.Serves(99))
}

func TestAPushThatOvertakesThePutVoidsTheCopy(t *testing.T) {
	versions, cache, later := fence.NewVersions(), near.New[int, int](1<<20, inline, nil), mono.Now().Add(time.Hour)
	mark := versions.Mark(names)
	versions.Bump(names[0])
	cache.Put(1, &near.Copy[int]{Fence: fence.Fixed(later), Until: later, Mark: mark})
	assert.Nil(t, cache.Hit(1))

	cache.Put(1, &near.Copy[int]{Fence: fence.Fixed(later), Until: later, Mark: versions.Mark(names)})
	assert.NotNil(t, cache.Hit(1))
}

func TestAKeyIsWantedFromItsSecondRead(t *testing.T) {
	cache := near.New[int, int](1<<20, inline, nil)
	assert.False(t, cache.Wanted(1<<32|7))
	assert.True(t, cache.Wanted(1<<32|7))
	assert.False(t, cache.Wanted(2<<32|7))
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// checkHeap overfills a cache. Each copy has a fence of its own, as on a server without tracking.
func checkHeap[K comparable, V any](t *testing.T, count int, entry func(int) (K, V)) {
	const budget = 2 << 20
	versions := fence.NewVersions()
	before := liveHeap()
	cache := near.New[K, V](budget, inline, nil)
	for i := range count {
		key, value := entry(i)
		cache.Put(key, &near.Copy[V]{Fence: fence.Fixed(0), Mark: versions.Mark(names), Value: value})
	}
	used := float64(liveHeap()-before) / budget
	runtime.KeepAlive(cache)
	runtime.KeepAlive(versions)
	t.Logf("%.2f of the budget", used)
	require.InDelta(t, 0.875, used, 0.375, "from half the budget to 1.25 times")
}

func TestHeapStaysNearTheBudget(t *testing.T) {
	t.Run("integers", func(t *testing.T) {
		checkHeap(t, 30_000, func(i int) (int, int) { return i, i })
	})
	t.Run("strings", func(t *testing.T) {
		checkHeap(t, 15_000, func(i int) (string, string) { return "user:" + strconv.Itoa(i), strings.Repeat("v", 257) })
	})
	t.Run("just over a size class", func(t *testing.T) {
		checkHeap(t, 300, func(i int) (int, []byte) { return i, make([]byte, 32<<10+1) })
	})
	t.Run("maps", func(t *testing.T) {
		checkHeap(t, 10_000, func(i int) (int, map[string]*int) { return i, map[string]*int{strconv.Itoa(i): new(i)} })
	})
}
