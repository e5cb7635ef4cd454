package faults

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// slotKeys lists this world's keys in the slot of key 0.
func (w *world) slotKeys(on *testserver.Node) []string {
	slot := strconv.Itoa(testserver.Slot(w.entry(0)))
	names, err := on.Do(w.Context(), "CLUSTER", "GETKEYSINSLOT", slot, "1000").AsStrSlice()
	w.must(err)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, w.namespace+":") })
}

func TestAHalfMigratedSlot(t *testing.T) {
	t.Parallel()
	for _, engine := range []testserver.Engine{testserver.Redis7, testserver.Valkey8} {
		t.Run(string(engine), func(t *testing.T) {
			servers := startSteadyCluster(t, engine)
			for stage, moved := range map[string]func(isEntry bool) bool{
				"nothing moved":     func(bool) bool { return false },
				"entry moved":       func(isEntry bool) bool { return isEntry },
				"generations moved": func(isEntry bool) bool { return !isEntry },
				"everything moved":  func(bool) bool { return true },
			} {
				for name, announce := range announcements {
					t.Run(stage+"/"+name, func(t *testing.T) {
						w := newWorld(t, servers)
						reader, writer := w.open(), w.open()
						reader.warm(0)
						from := w.primaryOf(0)
						migration, err := servers.BeginMigration(t.Context(), testserver.Slot(w.entry(0)), w.otherPrimary(from))
						w.must(err)
						for _, key := range w.slotKeys(from) {
							if moved(key == w.entry(0)) {
								w.must(migration.Move(t.Context(), key))
							}
						}
						reader.read(0)
						writer.write(announce, 0)
						reader.read(0)

						// The second write finds whatever the first has left.
						writer.write(announce, 0)
						w.must(migration.Finish(t.Context()))
						if name == "InvalidateBefore" || name == "SetIfNewer" {
							reader.requireFloor(0)
						}
						reader.warm(0)
						writer.write(announce, 0)
						reader.read(0)
					})
				}
			}
		})
	}
}

func TestReshardingUnderLoadFailsNoCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, startSteadyCluster(t, testserver.Redis8))
	stop := w.underLoad()
	for range 12 {
		migration, err := w.servers.BeginMigration(t.Context(), testserver.Slot(w.entry(0)), w.otherPrimary(w.primaryOf(0)))
		w.must(err)
		_, err = migration.MoveSome(t.Context(), 1)
		w.must(err)
		from := w.version.Load()
		poll.Await(w, "some writes have met the half-moved slot", func() bool { return w.version.Load() > from+10 || t.Failed() })
		w.must(migration.Finish(t.Context()))
	}
	stop()
}

func TestARegionSpreadsOverThePrimariesAndOutlivesOne(t *testing.T) {
	t.Parallel()
	const keyCount, commandTimeout = 3000, 2 * time.Second
	w := newWorld(t, startSteadyCluster(t, testserver.Redis7))
	p := w.open(timeout(commandTimeout), func(s *settings) { s.region.DisableNearCache = true })
	loadAll := func(ctx context.Context, keys []int) (map[int]int64, error) {
		w.loads.Add(1)
		rows := map[int]int64{}
		for _, key := range keys {
			rows[key] = 1
		}
		return rows, ctx.Err()
	}
	poll.Await(w, "every key is cached", func() bool {
		before := w.loads.Load()
		_, err := p.GetOrLoadMany(t.Context(), firstKeys(keyCount), loadAll)
		w.must(err)
		return w.loads.Load() == before
	})

	primaries, err := w.servers.Primaries(t.Context())
	w.must(err)
	for _, node := range primaries {
		entries, err := node.Do(t.Context(), "KEYS", w.namespace+":*:"+regionName+":*:hv1:*").AsStrSlice()
		w.must(err)
		assert.InEpsilon(t, keyCount/len(primaries), len(entries), 0.25, node.Addr)
	}

	sick := w.primaryOf(0)
	var healthy []int
	for key := range 60 {
		if w.primaryOf(key) != sick {
			healthy = append(healthy, key)
		}
	}
	w.must(sick.Freeze(t.Context()))
	stuck := make(chan fencecache.Outcome, 1)
	go func() {
		result, _ := p.Fetch(t.Context(), 0, w.load)
		stuck <- result.Outcome
	}()
	checkHealthy := func() {
		began := time.Now()
		for _, key := range healthy[1:] {
			assert.Equal(t, fencecache.OutcomeHit, p.read(key).Outcome)
		}
		w.must(p.Invalidate(t.Context(), healthy[0]))
		assert.Less(t, time.Since(began), commandTimeout, "the healthy nodes' keys waited for the sick one")
	}
	checkHealthy()
	assert.Equal(t, fencecache.OutcomeBypassed, <-stuck)
	checkHealthy()
	require.Error(t, p.Invalidate(t.Context(), 0))
	for _, node := range p.client.Stats().Nodes {
		assert.Equal(t, node.Addr != sick.Addr, node.Up, node.Addr)
	}

	w.must(w.servers.Heal(t.Context()))
	poll.Await(w, "the node's keys are cached again", func() bool { return p.read(0).Outcome == fencecache.OutcomeHit })
}
