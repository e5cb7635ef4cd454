package faults

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/fence"
)

// awaitFence waits as an invalidation does before it returns.
func awaitFence() { time.Sleep(fence.Wait) }

// underLoad has one pod announce writes to key 0 in every way, while another
// reads it. No call may fail and no read may be old until stop is called.
func (w *world) underLoad() (stop func()) {
	reader, writer := w.open(), w.open()
	reader.warm(0)
	ctx, cancel := context.WithCancel(w.Context())
	var promised, reads atomic.Int64
	var workers sync.WaitGroup
	for name, announce := range announcements {
		workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				version := w.version.Add(1)
				if err := announce(ctx, writer, 0, version); err != nil {
					w.Errorf("%s: %v", name, err)
					return
				}
				promised.Store(version)
			}
		})
	}
	workers.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			least := promised.Load()
			got, err := reader.GetOrLoad(context.WithoutCancel(ctx), 0, w.load)
			if belowFloor(err) {
				continue // the writers outran every reload
			}
			if err != nil || got < least {
				w.Errorf("read version %d after %d was announced; error: %v", got, least, err)
				return
			}
			reads.Add(1)
		}
	})
	halt := func() {
		cancel()
		workers.Wait()
	}
	w.Cleanup(halt)
	return func() {
		halt()
		assert.Positive(w, reads.Load())
		assert.Positive(w, promised.Load())
		reader.warm(0)
	}
}

func belowFloor(err error) bool {
	_, ok := errors.AsType[*fencecache.BelowFloorError](err)
	return ok
}
