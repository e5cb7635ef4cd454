package executor_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

type item = model.Item[string, []int]

// cannedStore gives every lookup one sighting, which no real Redis would hold still.
type cannedStore struct {
	sighting model.Sighting
	cached   []int
}

func (s *cannedStore) Lookup(_ context.Context, items []*item) error {
	for _, it := range items {
		s.Bypass(it)
	}
	return nil
}

func (s *cannedStore) Bypass(it *item) {
	it.Seen, it.Result.Value = s.sighting, s.cached
	it.Seen.AsOf = mono.Now()
}

func (s *cannedStore) Follow(ctx context.Context, items []*item) error { return s.Lookup(ctx, items) }
func (*cannedStore) Observe([]*item, bool)                             {}
func (*cannedStore) Record([]*item)                                    {}
func (*cannedStore) Clone(value []int) []int                           { return slices.Clone(value) }
func (*cannedStore) Equal(cached, loaded []int) bool                   { return slices.Equal(cached, loaded) }

// rig is an executor whose loads each wait to be told what to return.
type rig struct {
	executor *executor.Executor[string, []int]
	loads    chan chan<- error
	count    atomic.Int64
}

func newRig(t *testing.T, store *cannedStore, maxWaiters int) *rig {
	t.Helper()
	stats, err := telemetry.New("test", slog.New(slog.DiscardHandler), otel.GetMeterProvider(), otel.GetTracerProvider())
	require.NoError(t, err)
	shared := executor.NewShared(8)
	t.Cleanup(func() { shared.Group.Stop(context.Background(), context.Canceled) })
	return &rig{loads: make(chan chan<- error, 8), executor: executor.New[string, []int](executor.Config{
		MaxKeysInFlight: 8, MaxWaitersPerKey: maxWaiters, MaxConcurrentLoads: 8, StaleFallback: true,
		WaitTimeout: time.Minute, BulkheadWait: time.Minute, LoadTimeout: time.Minute,
		Client: shared, Stats: stats.Region("test"),
	}, store, nil)}
}

// read sends its item to done. The value of a load is its number.
func (r *rig) read(done chan<- *item) {
	it := &item{Key: "key", Address: model.Address{Names: []string{"entry"}}}
	r.executor.Read(context.Background(), []*item{it}, executor.Loader[string, []int]{One: func(ctx context.Context, _ string) ([]int, error) {
		number, verdict := int(r.count.Add(1)), make(chan error, 1)
		r.loads <- verdict
		select {
		case err := <-verdict:
			return []int{number}, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}})
	done <- it
}

func next[T any](t *testing.T, from <-chan T) (got T) {
	t.Helper()
	select {
	case got = <-from:
	case <-time.After(20 * time.Second):
		require.FailNow(t, "nothing arrived")
	}
	return got
}

func TestWithNoObservationLateCallersShareTheNextLoad(t *testing.T) {
	const seats = 3
	for _, verdict := range []error{nil, model.ErrNotFound, errors.New("the source failed")} {
		r, done := newRig(t, &cannedStore{sighting: model.Sighting{Status: model.Unavailable}}, seats), make(chan *item, 8)
		go r.read(done)
		first := next(t, r.loads)
		for range seats + 1 {
			go r.read(done)
		}
		require.ErrorIs(t, next(t, done).Err, executor.ErrTooManyWaiters, "so the others have their seats")
		assert.Empty(t, r.loads, "one key has one source call at a time")

		first <- verdict
		require.ErrorIs(t, next(t, done).Err, verdict)
		next(t, r.loads) <- nil
		for range seats {
			got := next(t, done)
			require.NoError(t, got.Err)
			require.Equal(t, []int{2}, got.Result.Value)
			assert.Equal(t, model.OutcomeBypassed, got.Result.Outcome)
			got.Result.Value[0] = 0 // each has a copy of its own
		}
		assert.EqualValues(t, 2, r.count.Load())
	}
}

func TestAStaleValueThatExpiresDuringItsRefreshIsNoFallback(t *testing.T) {
	failure := errors.New("the source failed")
	for expiresIn, want := range map[time.Duration]error{time.Hour: nil, 0: failure} {
		stale := model.Sighting{Status: model.Hit, Detail: model.Stale, Expires: mono.Now().Add(expiresIn)}
		r, done := newRig(t, &cannedStore{sighting: stale, cached: []int{7}}, 1), make(chan *item, 1)
		go r.read(done)
		next(t, r.loads) <- failure
		got := next(t, done)
		require.ErrorIs(t, got.Err, want)
		assert.Equal(t, want == nil, slices.Equal([]int{7}, got.Result.Value))
	}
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
