package executor_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/executor"
)

var errSource, errStopped = errors.New("the source failed"), errors.New("stopped")

// rig is an executor on a memoryStore, whose loads each wait to be told what to do.
type rig struct {
	*executor.Executor[string, []int, ticket]
	t        *testing.T
	store    *memoryStore
	group    *executor.Group
	counters executor.Counters
	loads    chan heldLoad
	count    atomic.Int64
}

// heldLoad is a loader call in progress. It returns its number, and the error of the step that it is given.
type heldLoad chan<- func(context.Context) error

// bubble runs a test under a fake clock, where the end of synctest.Wait shows that nothing more can happen.
func bubble(t *testing.T, cfg executor.RegionConfig, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, store: &memoryStore{entries: map[string]entry{}}, loads: make(chan heldLoad, 64)}
		var err error
		r.group, err = executor.NewGroup(0, executor.On)
		require.NoError(t, err)
		defer r.group.Stop(context.Background(), errStopped)
		cfg.Counters, cfg.Logger = &r.counters, slog.New(slog.DiscardHandler)
		r.Executor, err = executor.New[string, []int, ticket](r.group, r.store, nil, cfg)
		require.NoError(t, err)
		test(t, r)
	})
}

func (r *rig) load(ctx context.Context, _ string) ([]int, error) {
	number, step := int(r.count.Add(1)), make(chan func(context.Context) error, 1)
	r.loads <- step
	select {
	case do := <-step:
		return []int{number}, do(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// next is the oldest load that the test has not taken yet.
func (r *rig) next() heldLoad {
	r.t.Helper()
	synctest.Wait()
	require.NotEmpty(r.t, r.loads, "no load is waiting")
	return <-r.loads
}

func (l heldLoad) do(step func(context.Context) error) {
	l <- step
	synctest.Wait()
}

func (l heldLoad) end(err error) { l.do(func(context.Context) error { return err }) }

type answer struct {
	executor.Result[[]int]
	err error
}

// read is a call in progress.
type read struct {
	t      *testing.T
	answer chan answer
}

// start returns once the read has ended or is blocked.
func (r *rig) start(ctx context.Context, key string) read {
	started := read{r.t, make(chan answer, 1)}
	go func() {
		result, err := r.Get(ctx, key, r.load)
		started.answer <- answer{result, err}
	}()
	synctest.Wait()
	return started
}

func (r *rig) read(key string) read { return r.start(r.t.Context(), key) }

func (r read) ended() answer {
	r.t.Helper()
	synctest.Wait()
	require.NotEmpty(r.t, r.answer, "the read is still waiting")
	return <-r.answer
}

// gives checks that the read has ended with the value of the given load.
func (r read) gives(load int, outcome executor.Outcome) []int {
	r.t.Helper()
	got := r.ended()
	require.NoError(r.t, got.err)
	require.Equal(r.t, []int{load}, got.Value)
	require.Equal(r.t, outcome.String(), got.Outcome.String())
	return got.Value
}

func (r read) fails(err error) {
	r.t.Helper()
	require.ErrorIs(r.t, r.ended().err, err)
}

// stale leaves the value of load 1 stale, under the key "k".
func (r *rig) stale() {
	r.t.Helper()
	first := r.read("k")
	r.next().end(nil)
	first.gives(1, executor.OutcomeLoaded)
	time.Sleep(softTTL)
}
