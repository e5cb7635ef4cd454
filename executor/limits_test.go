package executor_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/executor"
)

func TestEachLimitHasItsError(t *testing.T) {
	cfg := executor.RegionConfig{
		MaxWaitersPerKey: 1, MaxKeysInFlight: 2, MaxConcurrentLoads: 1,
		BulkheadWait: time.Second, WaitTimeout: 2 * time.Second, LoadTimeout: 3 * time.Second,
	}
	bubble(t, cfg, func(t *testing.T, r *rig) {
		running, queued := r.read("a"), r.read("b")
		r.read("a").fails(executor.ErrTooManyWaiters)
		r.read("c").fails(executor.ErrTooManyKeys)
		time.Sleep(time.Second)
		queued.fails(executor.ErrBulkheadFull)
		time.Sleep(time.Second)
		running.fails(executor.ErrWaitTimeout)
		joined := r.read("a")
		time.Sleep(time.Second)
		joined.fails(executor.ErrLoadTimeout)
		require.EqualValues(t, 4, r.counters.Refusals.Load())
	})
}

func TestStopFailsLoadsAndLaterReads(t *testing.T) {
	bubble(t, executor.RegionConfig{MaxConcurrentLoads: 1}, func(t *testing.T, r *rig) {
		reads := []read{r.read("running"), r.read("queued")}
		require.True(t, r.group.Stop(t.Context(), errStopped))
		for _, read := range append(reads, r.read("later")) {
			read.fails(errStopped)
		}
	})
}

// asks is a loader's step that reads another key.
func (r *rig) asks(key string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := r.Get(ctx, key, r.load)
		return err
	}
}

func TestALoaderLendsItsSlotToTheLoadThatItWaitsFor(t *testing.T) {
	bubble(t, executor.RegionConfig{MaxConcurrentLoads: 1}, func(t *testing.T, r *rig) {
		outer, inner, unrelated := r.read("outer"), r.read("inner"), r.read("unrelated")
		r.next().do(r.asks("inner"))
		require.Len(t, r.loads, 1)
		r.next().end(nil)
		inner.gives(2, executor.OutcomeLoaded)
		outer.gives(1, executor.OutcomeLoaded)
		r.next().end(nil)
		unrelated.gives(3, executor.OutcomeLoaded)
	})
}

func TestLoadsInACircleFailBeforeAnyTimePasses(t *testing.T) {
	for _, keys := range [][]string{{"a"}, {"a", "b"}, {"a", "b", "c"}} {
		bubble(t, executor.RegionConfig{}, func(_ *testing.T, r *rig) {
			var reads []read
			for _, key := range keys {
				reads = append(reads, r.read(key))
			}
			for i := range keys {
				r.next().do(r.asks(keys[(i+1)%len(keys)]))
			}
			for _, read := range reads {
				read.fails(executor.ErrRecursiveLoad)
			}
		})
	}
}

func TestLoadsThatShareAPartAreNoCircle(t *testing.T) {
	bubble(t, executor.RegionConfig{}, func(_ *testing.T, r *rig) {
		a, b, part := r.read("a"), r.read("b"), r.read("part")
		r.next().do(r.asks("b"))
		r.next().do(r.asks("part"))
		r.next().end(nil)
		for i, read := range []read{a, b, part} {
			read.gives(i+1, executor.OutcomeLoaded)
		}
	})
}

func TestPermanentKeepsItsCause(t *testing.T) {
	require.NoError(t, executor.Permanent(nil))
	require.ErrorIs(t, executor.Permanent(context.Canceled), context.Canceled)
	require.EqualError(t, executor.Permanent(context.Canceled), context.Canceled.Error())
}

func TestModeReadsItsNameAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]executor.Mode{
		"on": executor.On, "Shadow": executor.Shadow, "INVALIDATE_ONLY": executor.InvalidateOnly, "InvalidateOnly": executor.InvalidateOnly,
	} {
		got := executor.Mode(9)
		require.NoError(t, got.UnmarshalText([]byte(" "+text+"\r\n")))
		assert.Equal(t, want, got)
	}
	require.ErrorContains(t, new(executor.Mode).UnmarshalText([]byte("off")), "on, shadow, invalidate-only")
}
