package faults

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func forEachEngineAndAnnouncement(t *testing.T, test func(w *world, name string, announce announcement)) {
	for _, engine := range []testserver.Engine{testserver.Redis7, testserver.Redis8, testserver.Valkey8} {
		t.Run(string(engine), func(t *testing.T) {
			servers := start(t, testserver.Options{Engine: engine})
			for name, announce := range announcements {
				t.Run(name, func(t *testing.T) { test(newWorld(t, servers), name, announce) })
			}
		})
	}
}

func TestScriptFlushCostsNothing(t *testing.T) {
	t.Parallel()
	forEachEngineAndAnnouncement(t, func(w *world, _ string, announce announcement) {
		reader, writer := w.open(), w.open()
		flush := func() { w.must(w.primaryOf(0).Do(w.Context(), "SCRIPT", "FLUSH").Error()) }
		reader.warm(0)
		flush()
		awaitFence()
		assert.Equal(w, fencecache.OutcomeHit, reader.read(0).Outcome)
		flush()
		assert.True(w, reader.read(1).Stored)
		flush()
		writer.write(announce, 0)
		reader.warm(0)
	})
}

// A lost key must neither leave a copy untracked nor let a slow load store what it read before the write.
func TestLosingKeysIsSafe(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*world) error{
		"FLUSHALL": func(w *world) error { return w.primaryOf(0).Do(w.Context(), "FLUSHALL").Error() },
		"eviction": func(w *world) error {
			node := w.primaryOf(0)
			return node.Evict(w.Context(), "filler", func() bool {
				left, err := node.Do(w.Context(), "EXISTS", w.entry(0), w.entry(1)).AsInt64()
				return err == nil && left > 0
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachEngineAndAnnouncement(t, func(w *world, _ string, announce announcement) {
				reader, writer := w.open(), w.open()
				reader.warm(0)
				loading, finish, stored := make(chan struct{}), make(chan struct{}), make(chan bool, 1)
				go func() {
					result, _ := reader.Fetch(w.Context(), 1, func(ctx context.Context, _ int) (int64, error) {
						close(loading)
						select {
						case <-finish:
						case <-ctx.Done():
						}
						return 1, nil
					})
					stored <- result.Stored
				}()
				<-loading

				w.must(lose(w))
				writer.write(announce, 0)
				reader.read(0)
				writer.write(announcements["Invalidate"], 1)
				w.must(lose(w))
				close(finish)
				assert.False(w, <-stored)
				reader.warm(1)
			})
		})
	}
}

func TestAFullServerStillTakesInvalidations(t *testing.T) {
	t.Parallel()
	forEachEngineAndAnnouncement(t, func(w *world, name string, announce announcement) {
		reader, writer, node := w.open(), w.open(), w.primaryOf(0)
		reader.warm(0)
		w.must(node.LimitMemory(w.Context(), 1, "noeviction"))
		defer node.LimitMemory(w.Context(), 0, "noeviction") //nolint:errcheck // only for a test that has failed

		awaitFence()
		assert.Equal(w, fencecache.OutcomeHit, reader.read(0).Outcome)
		assert.False(w, reader.read(1).Stored)
		assert.Equal(w, fencecache.OutcomeHit, w.open().read(0).Outcome, "a pod can start meanwhile")
		writer.write(announce, 0)
		reader.read(0)
		writer.write(announce, 0)

		w.must(node.LimitMemory(w.Context(), 0, "noeviction"))
		if name == "InvalidateBefore" || name == "SetIfNewer" {
			reader.requireFloor(0)
		}
		reader.warm(0)
	})
}
