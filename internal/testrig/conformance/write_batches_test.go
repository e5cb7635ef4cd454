package conformance

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// batchLoader is a batch loader on a source, which notes the keys of each call.
type batchLoader struct {
	db *source
	// then runs after the rows have been read.
	then func(ctx context.Context)

	mu    sync.Mutex
	calls [][]int64
}

func newBatchLoader(ids ...int64) *batchLoader {
	b := &batchLoader{db: newSource(), then: func(context.Context) {}}
	for _, id := range ids {
		b.db.commit(id, 10000)
	}
	return b
}

func (b *batchLoader) load(ctx context.Context, ids []int64) (map[int64]product, error) {
	b.mu.Lock()
	b.calls = append(b.calls, slices.Sorted(slices.Values(ids)))
	b.mu.Unlock()
	rows := map[int64]product{}
	for _, id := range ids {
		if row, err := b.db.load(ctx, id); err == nil {
			rows[id] = row
		}
	}
	b.then(ctx)
	return rows, nil
}

func (b *batchLoader) get(t *testing.T, r *products, ids ...int64) map[int64]product {
	t.Helper()
	rows, err := r.GetOrLoadMany(t.Context(), ids, b.load)
	assert.NoError(t, err)
	return rows
}

func TestBatchLoadsItsMissesInOneCallAndOneSlot(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		b, pod := newBatchLoader(idRange(1, 40)...), newGatedPod(e, productConfig{MaxConcurrentLoads: 1, Tags: tagged.Tags})
		b.then = func(context.Context) { assert.EqualValues(t, 1, pod.stats().Loading) }
		warm(t, pod.products, 1, b.db)
		fetch(t, pod.products, 2, b.db)

		ids := slices.Concat(idRange(1, 45), idRange(1, 45))
		require.Equal(t, b.db.rows, b.get(t, pod.products, ids...))
		require.Equal(t, b.db.rows, b.get(t, e.products(tagged), ids...), "values and absences are cached")
		require.Empty(t, b.get(t, pod.products))
		require.Equal(t, [][]int64{idRange(3, 45)}, b.calls)
	})
}

func TestMaxBatchSizeSplitsTheLoad(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		ids := idRange(1, 25)
		b := newBatchLoader(ids...)
		require.Equal(t, b.db.rows, b.get(t, e.products(productConfig{MaxBatchSize: 10, MaxConcurrentLoads: 1}), ids...))
		require.ElementsMatch(t, slices.Collect(slices.Chunk(ids, 10)), b.calls)
	})
}

func TestBatchLoadsItsOwnKeysWhileItWaitsForOthers(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		b, here, there := newBatchLoader(1, 2, 3, 4), e.products(productConfig{}), e.products(productConfig{})
		local, remote := holdRead(t, here, 1, b.db), holdRead(t, there, 2, b.db)
		b.then = func(context.Context) {
			local.finish()
			remote.finish()
		}
		require.Equal(t, b.db.rows, b.get(t, here, 1, 2, 3, 4))
		require.Equal(t, [][]int64{{3, 4}}, b.calls)
		require.NoError(t, errors.Join(mustArrive(t, local.answer).err, mustArrive(t, remote.answer).err))
	})
}

func TestOverlappingBatchesLoadEachKeyOnce(t *testing.T) {
	const count, callers = 60, 12
	// With one slot, a batch that waited while it held the slot would stall until the limits ran out.
	cfg := productConfig{MaxConcurrentLoads: 1, LoadTimeout: time.Minute}
	onSome(t, topologies, func(t *testing.T, e *env) {
		b := newBatchLoader(idRange(1, count)...)
		pods := []*products{e.products(cfg), e.products(cfg), e.products(cfg)}
		var wg sync.WaitGroup
		for caller := range uint64(callers) {
			wg.Go(func() {
				pod, ids := pods[caller%3], idRange(1, count)
				rand.New(rand.NewPCG(1, caller)).Shuffle(count, func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
				for part := range slices.Chunk(ids, 20) {
					row, err := pod.GetOrLoad(t.Context(), part[0], b.db.load)
					if rows := b.get(t, pod, part...); assert.NoError(t, err) {
						assert.Len(t, rows, len(part))
						assert.Equal(t, row, rows[part[0]])
					}
				}
			})
		}
		wg.Wait()
		require.EqualValues(t, count, b.db.loads.Load())
	})
}

func TestInvalidationDuringBatchRefusesOnlyThatKey(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		ids := idRange(1, 10)
		b, reader, writer := newBatchLoader(ids[:8]...), newGatedPod(e, productConfig{}), e.products(productConfig{})
		var once sync.Once
		b.then = func(ctx context.Context) {
			once.Do(func() {
				b.db.commit(3, 12000)
				b.db.commit(9, 12000)
				errWrite := writer.Invalidate(ctx, 3, 9)
				// Another pod's miss puts key 3 back, so only the token tells the two loads apart.
				_, errMiss := writer.Adapter().Lookup(ctx, 3)
				assert.NoError(t, errors.Join(errWrite, errMiss))
			})
		}
		require.Len(t, b.get(t, reader.products, ids...), 8)
		require.EqualValues(t, 2, reader.stats().Fills[fencecache.FillInvalidated])
		require.Equal(t, b.db.rows, b.get(t, reader.products, ids...))
		require.Equal(t, [][]int64{ids, {3, 9}}, b.calls)
	})
}

func TestFailedBatchGivesHitsAndStaleValuesAndCachesNothing(t *testing.T) {
	errDown := errors.New("the database is down")
	onSome(t, topologies, func(t *testing.T, e *env) {
		b, pod := newBatchLoader(1, 2, 3), e.products(productConfig{})
		fresh := fetch(t, pod, 1, b.db).Value
		stale := fetch(t, pod, 2, b.db).Value
		e.productEntry(2).makeStale()
		failWith := func(err error) (map[int64]product, error) {
			return pod.GetOrLoadMany(t.Context(), []int64{1, 2, 3, 4}, func(context.Context, []int64) (map[int64]product, error) {
				return map[int64]product{3: {Price: -1}}, err
			})
		}

		rows, err := failWith(errDown)
		require.ErrorIs(t, err, errDown)
		require.Equal(t, map[int64]product{1: fresh, 2: stale}, rows)
		e.productEntry(2).makeStale() // which also ends the pause of its refreshes
		rows, err = failWith(fencecache.Permanent(errDown))
		require.ErrorIs(t, err, errDown)
		require.Equal(t, map[int64]product{1: fresh}, rows)
		_, err = failWith(fencecache.ErrNotFound)
		require.ErrorContains(t, err, "leave absent keys out")

		require.Equal(t, b.db.rows, b.get(t, pod, 1, 2, 3, 4))
		require.Equal(t, [][]int64{{2, 3, 4}}, b.calls)
	})
}

func TestBatchIgnoresKeysThatItDidNotAskFor(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		pod := e.products(productConfig{})
		rows, err := pod.GetOrLoadMany(t.Context(), []int64{1, 2}, func(ctx context.Context, ids []int64) (map[int64]product, error) {
			clear(ids)
			return pricedAt(1)(ctx, []int64{1, 2, 3})
		})
		require.NoError(t, err)
		require.Len(t, rows, 2)
		require.Equal(t, map[int64]int{1: 2, 2: 1}, countPrices(t, pod, []int64{1, 2, 3}, 2))
	})
}

func TestSetKeyTTLAppliesToOneKeyOfABatch(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		b, pod := newBatchLoader(1, 2, 3), e.products(productConfig{})
		b.then = func(ctx context.Context) {
			fencecache.SetKeyTTL(ctx, int64(1), 10*time.Millisecond)
			fencecache.SetKeyTTL(ctx, int64(2), 0)
			fencecache.SetKeyTTL(ctx, int64(4), 10*time.Millisecond)
		}
		b.get(t, pod, 1, 2, 3, 4, 5)
		time.Sleep(20 * time.Millisecond)
		require.Equal(t, b.db.rows, b.get(t, pod, 1, 2, 3, 4, 5))
		require.Equal(t, [][]int64{{1, 2, 3, 4, 5}, {1, 2, 4}}, b.calls)
	})
}

func TestBatchGoesToTheSourceWhileRedisIsAway(t *testing.T) {
	onSome(t, topologies, func(t *testing.T, e *env) {
		b, pod := newBatchLoader(1, 2, 3), newGatedPod(e, productConfig{})
		pod.gate.cut()
		require.Equal(t, b.db.rows, b.get(t, pod.products, 1, 2, 3, 4))
		require.Equal(t, [][]int64{{1, 2, 3, 4}}, b.calls)
	})
}

// It is not parallel, because it would make the commands of other tests time out.
func TestBatchOfAHundredThousandKeys(t *testing.T) {
	const count = 100_000
	e := ownServer(t, testserver.Options{HostNetwork: true})
	pod, ids := newGatedPod(e, productConfig{SoftTTL: time.Hour, LoadTimeout: 2 * time.Minute}, longTimeout), idRange(1, count)
	require.Equal(t, map[int64]int{1: count}, countPrices(t, pod.products, ids, 1))
	require.Equal(t, map[int64]int{1: count}, countPrices(t, pod.products, ids, 2))
	require.EqualValues(t, 1, pod.stats().Loads)
}

func TestOversizedBatchIsRefused(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		var asked atomic.Int64
		load := func(ctx context.Context, ids []int64) (map[int64]product, error) {
			asked.Add(int64(len(ids)))
			return pricedAt(1)(ctx, ids)
		}
		pod, ids := e.products(productConfig{}), make([]int64, fencecache.MaxBatchKeys+1)
		_, err := pod.GetOrLoadMany(t.Context(), ids, load)
		require.ErrorIs(t, err, fencecache.ErrBatchTooLarge)
		_, err = pod.GetOrLoadMany(t.Context(), ids[1:], load)
		require.NoError(t, err)
		require.EqualValues(t, 1, asked.Load())
	})
}
