package conformance

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func TestSteadyWritersDoNotHoldUpShutdown(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{})
		var started, writers sync.WaitGroup
		for id := range int64(32) {
			started.Add(1)
			writers.Go(func() {
				err := r.Invalidate(t.Context(), id)
				started.Done()
				for err == nil {
					err = r.Invalidate(t.Context(), id)
				}
				assert.ErrorIs(t, err, fencecache.ErrClosed)
			})
		}
		started.Wait()

		ctx, cancel := context.WithTimeout(t.Context(), poll.Patience)
		defer cancel()
		err := r.Client().Shutdown(ctx)
		require.NoError(t, ctx.Err(), "Shutdown lasted until its context ended")
		_, reported := errors.AsType[*fencecache.ShutdownError](err)
		require.True(t, err == nil || reported, "%v", err)
		writers.Wait()
	})
}
