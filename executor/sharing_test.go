package executor_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/executor"
)

func TestCallersShareOneLoadAndEachGetsACopy(t *testing.T) {
	bubble(t, executor.RegionConfig{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		first, others := r.start(ctx, "k"), []read{r.read("k"), r.read("k")}
		cancel()
		first.fails(context.Canceled)
		r.next().end(nil)
		for _, other := range others {
			other.gives(1, executor.OutcomeLoaded)[0] = -1
		}
		r.read("k").gives(1, executor.OutcomeHit)
	})
}

func TestACallerAfterAnInvalidationDoesNotJoinAnEarlierLoad(t *testing.T) {
	bubble(t, executor.RegionConfig{}, func(t *testing.T, r *rig) {
		early := r.read("k")
		r.store.invalidate("k")
		late := r.read("k")
		require.Len(t, r.loads, 2, "nor does it wait for that")
		r.next().end(nil)
		require.Equal(t, executor.FillInvalidated, early.ended().Fill)
		r.next().end(nil)
		late.gives(2, executor.OutcomeLoaded)
	})
}

func TestWithNoStoreLateCallersShareTheNextLoad(t *testing.T) {
	for _, verdict := range []error{nil, executor.ErrNotFound, errSource} {
		bubble(t, executor.RegionConfig{}, func(t *testing.T, r *rig) {
			r.store.down = true
			first, late := r.read("k"), []read{r.read("k"), r.read("k")}
			running := r.next()
			require.Empty(t, r.loads, "one key has one source call at a time")
			running.end(verdict)
			first.fails(verdict)
			r.next().end(nil)
			for _, caller := range late {
				caller.gives(2, executor.OutcomeBypassed)
			}
		})
	}
}

func TestAfterADeclinedResultTheOtherCallersLoadAtOnceEachForItself(t *testing.T) {
	decline := func(ctx context.Context) error {
		executor.SetTTL(ctx, 0)
		return nil
	}
	bubble(t, executor.RegionConfig{}, func(t *testing.T, r *rig) {
		own, others := r.read("k"), []read{r.read("k"), r.read("k")}
		r.next().do(decline)
		own.gives(1, executor.OutcomeLoaded)
		require.Len(t, r.loads, 2)
		r.next().do(decline)
		r.next().do(decline)
		require.ElementsMatch(t, [][]int{{2}, {3}}, [][]int{others[0].ended().Value, others[1].ended().Value})
	})
}

func TestABatchLoadsOnlyWhatNobodyElseIsLoading(t *testing.T) {
	bubble(t, executor.RegionConfig{MaxBatchSize: 2}, func(t *testing.T, r *rig) {
		r.read("held")
		held, calls, values := r.next(), make(chan []string, 8), map[string][]int{}
		time.AfterFunc(time.Second, func() { held <- func(context.Context) error { return nil } })
		err := r.GetMany(t.Context(), []string{"a", "held", "b", "a", "absent"}, func(_ context.Context, keys []string) (map[string][]int, error) {
			calls <- keys
			return map[string][]int{"a": {7}, "b": {8}, "unasked": {9}}, nil
		}, values)
		require.NoError(t, err)
		require.Equal(t, map[string][]int{"a": {7}, "b": {8}, "held": {1}}, values)
		require.ElementsMatch(t, [][]string{{"a", "b"}, {"absent"}}, [][]string{<-calls, <-calls})
		r.read("absent").fails(executor.ErrNotFound)
	})
}

// Each seed interleaves writers, readers, slow and failing loads, outages and expiries.
func TestNoReadIsOlderThanAnInvalidationThatReturned(t *testing.T) {
	for seed := range uint64(30) {
		bubble(t, executor.RegionConfig{BackgroundRefresh: seed%2 == 0, MaxConcurrentLoads: 3, LoadTimeout: time.Hour}, func(t *testing.T, r *rig) {
			var committed, invalidated [2]atomic.Int64
			var actors sync.WaitGroup
			var answered atomic.Int64
			for actor := range uint64(8) {
				random := rand.New(rand.NewPCG(seed, actor))
				actors.Go(func() {
					for range 40 {
						time.Sleep(time.Duration(random.IntN(20)) * time.Second)
						id, took, fails := random.IntN(2), time.Duration(random.IntN(20))*time.Second, random.IntN(5) == 0
						if actor == 0 {
							version := committed[id].Add(1)
							r.store.invalidate(strconv.Itoa(id))
							invalidated[id].Store(version)
							r.store.mu.Lock()
							r.store.down = fails
							r.store.mu.Unlock()
							continue
						}
						least := invalidated[id].Load()
						got, err := r.Get(t.Context(), strconv.Itoa(id), func(context.Context, string) ([]int, error) {
							row := []int{int(committed[id].Load())}
							if time.Sleep(took); fails {
								return nil, errSource
							}
							return row, nil
						})
						if err == nil {
							answered.Add(1)
							assert.GreaterOrEqual(t, int64(got.Value[0]), least, "seed %d", seed)
						}
					}
				})
			}
			actors.Wait()
			require.Greater(t, answered.Load(), int64(100))
		})
	}
}
