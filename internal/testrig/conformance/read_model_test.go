package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/fence"
)

const modelKeys = 4

// cacheModel predicts each read's answer, and whether it calls the source.
type cacheModel struct {
	t      *testing.T
	e      *env
	random *rand.Rand
	pods   []*products
	db     *source

	price   [modelKeys]int64 // in the source; 0 for no row
	cached  [modelKeys]bool
	stale   [modelKeys]bool
	running []*modelLoad
	unread  int64
	steps   []string
}

// modelLoad is a load that has read the source and has not returned.
type modelLoad struct {
	heldRead
	id, price int64
	void      bool
}

func parityTag(id int64) string { return strconv.FormatInt(id%2, 10) }

func (m *cacheModel) note(format string, args ...any) {
	m.steps = append(m.steps, fmt.Sprintf(format, args...))
}

func (m *cacheModel) expect(got fetched, price int64) {
	if price == 0 {
		require.ErrorIs(m.t, got.err, fencecache.ErrNotFound)
	} else {
		require.NoError(m.t, got.err)
	}
	require.Equal(m.t, price, got.Value.Price)
}

func (m *cacheModel) finish(i int) {
	load := m.running[i]
	m.note("finish the load of %d at %d", load.id, load.price)
	m.running = slices.Delete(m.running, i, i+1)
	got := mustArrive(m.t, load.finish())
	m.expect(got, load.price)
	require.Equal(m.t, !load.void, got.Stored)
	if !load.void {
		m.filled(load.id)
	}
}

// filled also waits out the copies of a stale value, since a refresh has no fence of its own.
func (m *cacheModel) filled(id int64) {
	if m.stale[id] {
		time.Sleep(fence.Wait)
	}
	m.cached[id], m.stale[id] = true, false
}

// finishLoadOf finishes the load that a read of the key would wait for.
func (m *cacheModel) finishLoadOf(id int64) {
	if i := slices.IndexFunc(m.running, func(l *modelLoad) bool { return l.id == id && !l.void }); i >= 0 {
		m.finish(i)
	}
}

func (m *cacheModel) read(pod int, id int64, slow bool) {
	m.finishLoadOf(id)
	needsLoad := !m.cached[id] || m.stale[id]
	if slow && needsLoad {
		m.note("pod %d starts a load of %d", pod, id)
		m.running = append(m.running, &modelLoad{heldRead: holdRead(m.t, m.pods[pod], id, m.db), id: id, price: m.price[id]})
		return
	}
	m.note("pod %d reads %d", pod, id)
	for range 3 {
		before := m.db.loads.Load()
		m.expect(mustArrive(m.t, fetchAsync(m.t.Context(), m.pods[pod], id, m.db.load)), m.price[id])
		require.Equal(m.t, needsLoad, m.db.loads.Load() > before, "whether the source was called")
		m.filled(id)
		needsLoad = false
	}
}

func (m *cacheModel) forget(covered func(id int64) bool) {
	for id := range int64(modelKeys) {
		if covered(id) {
			m.cached[id], m.stale[id] = false, false
		}
	}
	for _, load := range m.running {
		load.void = load.void || covered(load.id)
	}
}

func (m *cacheModel) write(pod int, id int64) {
	m.price[id] = int64(len(m.steps) + 1)
	m.db.commit(id, m.price[id])
	if m.random.IntN(4) == 0 {
		m.db.mu.Lock()
		delete(m.db.rows, id)
		m.db.mu.Unlock()
		m.price[id] = 0
	}
	r, ctx, how := m.pods[pod], m.t.Context(), []string{"key", "key", "key", "tag", "region"}[m.random.IntN(5)]
	m.note("pod %d sets %d to %d and invalidates its %s", pod, id, m.price[id], how)
	switch how {
	case "key":
		require.NoError(m.t, r.Invalidate(ctx, id))
		m.forget(func(other int64) bool { return other == id })
	case "tag":
		require.NoError(m.t, r.InvalidateTag(ctx, parityTag(id)))
		m.forget(func(other int64) bool { return parityTag(other) == parityTag(id) })
	default:
		require.NoError(m.t, r.InvalidateRegion(ctx))
		m.forget(func(int64) bool { return true })
	}
}

func (m *cacheModel) step() {
	pod, id := m.random.IntN(len(m.pods)), m.random.Int64N(modelKeys)
	switch n := m.random.IntN(20); {
	case n < 9:
		m.read(pod, id, n < 4)
	case n < 13:
		m.write(pod, id)
	case n < 15 && len(m.running) > 0:
		m.finish(m.random.IntN(len(m.running)))
	case n == 15 || n == 16:
		which := m.random.IntN(3)
		lost := m.e.keysOfProduct(id)[which]
		m.note("Redis evicts %s", lost.name)
		lost.change("DEL")
		m.forget(func(other int64) bool { return m.e.keysOfProduct(other)[which] == lost })
	case n == 17:
		m.note("pod %d has a run of misses", pod)
		for range 10 {
			m.unread++
			m.expect(mustArrive(m.t, fetchAsync(m.t.Context(), m.pods[pod], modelKeys+m.unread, m.db.load)), 0)
		}
	case m.cached[id] && !m.stale[id] && m.price[id] != 0:
		m.note("%d goes stale", id)
		m.e.productEntry(id).makeStale()
		m.stale[id] = true
	}
}

func TestPodsBehaveAsTheModelPredicts(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				e := &env{Deployment: e.Deployment, t: t, namespace: fmt.Sprint(e.namespace, ":", seed)}
				m := &cacheModel{t: t, e: e, random: rand.New(rand.NewPCG(seed, 0)), db: newSource()}
				for pod := range 3 {
					m.pods = append(m.pods, e.products(productConfig{
						SoftTTL: time.Hour, NegativeTTL: time.Hour, LoadTimeout: time.Hour,
						Tags: func(id int64) []string { return []string{parityTag(id)} }, DisableNearCache: pod == 1, DisableLease: pod == 2,
					}))
				}
				defer func() {
					if t.Failed() {
						t.Log(strings.Join(m.steps, "\n"))
					}
				}()
				for range 150 {
					m.step()
				}
			})
		}
	})
}
