package tasks_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/tasks"
)

var errStopped = errors.New("stopped")

func TestStopWaitsForGoroutinesStartedWhileItWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := tasks.NewGroup()
		var finished atomic.Bool
		g.Go(func() {
			<-g.Context().Done()
			g.Go(func() {
				time.Sleep(time.Second)
				finished.Store(true)
			})
		})
		assert.True(t, g.Stop(t.Context(), errStopped))
		assert.True(t, finished.Load())
		require.ErrorIs(t, context.Cause(g.Context()), errStopped)
	})
}

func TestStopGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := tasks.NewGroup()
		stuck := make(chan struct{})
		g.Go(func() { <-stuck })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.False(t, g.Stop(ctx, errStopped))
		close(stuck)
		assert.True(t, g.Stop(ctx, errStopped))
	})
}

func TestEveryRunsUntilStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := tasks.NewGroup()
		var calls atomic.Int64
		g.Every(time.Second, func() { calls.Add(1) })
		time.Sleep(3500 * time.Millisecond)
		g.Stop(t.Context(), errStopped)
		time.Sleep(time.Minute)
		assert.EqualValues(t, 3, calls.Load())
	})
}

func TestSignalsBeforeAPauseEndItOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wake, start := make(chan struct{}, 1), time.Now()
		tasks.Signal(wake)
		tasks.Signal(wake)
		assert.True(t, tasks.Pause(t.Context(), time.Hour, wake))
		assert.Zero(t, time.Since(start))
		assert.True(t, tasks.Pause(t.Context(), time.Hour, wake))
		assert.Equal(t, time.Hour, time.Since(start))
	})
}
