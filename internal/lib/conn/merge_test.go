package conn

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

func TestMergeSendsEachOpOnceAmongItsLikeAndWithinBounds(t *testing.T) {
	for seed := range uint64(40) {
		random, bySlot := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		ops, mostKeys := make([]*Op, 1+random.IntN(1500)), 1+random.IntN(35)
		for i := range ops {
			ops[i] = &Op{
				Command: []*Command{Get, Delete}[random.IntN(2)], Keys: make([]string, 1+random.IntN(mostKeys)),
				Shard: keys.Shard(random.IntN(3)), Track: random.IntN(8) == 0, route: route{unmerged: random.IntN(50) == 0},
			}
		}
		given, sent := slices.Clone(ops), map[*Op]int{}
		for _, g := range merge(ops, bySlot, nil) {
			first, count := g.ops[0], 0
			for _, op := range g.ops {
				sent[op]++
				count += len(op.Keys)
				alike := op.Command == first.Command && op.Track == first.Track && (!bySlot || op.Shard == first.Shard)
				require.True(t, alike && (!op.route.unmerged || len(g.ops) == 1) && sent[op] == 1, "seed %d", seed)
			}
			require.Equal(t, count, g.keys)
			require.LessOrEqual(t, count, maxMergedKeys)
			require.LessOrEqual(t, len(g.ops), maxMergedOps)
		}
		require.Len(t, sent, len(ops))
		require.True(t, slices.Equal(given, ops), "the caller's slice must keep its order")
	}
}

func TestMergeJoinsInterleavedOps(t *testing.T) {
	ops := make([]*Op, 100)
	for i := range ops {
		ops[i] = &Op{Command: Get, Keys: []string{"k"}, Shard: keys.Shard(i % 4)}
	}
	assert.Len(t, merge(ops, false, nil), 1)
	assert.Len(t, merge(ops, true, nil), 4)
}

func TestAnExchangeIsBoundedButTakesOneOpOfAnySize(t *testing.T) {
	assert.Equal(t, maxExchangeOps, exchangeLen(slices.Repeat([]*Op{{}}, maxExchangeOps+1)))
	huge := &Op{Args: []string{strings.Repeat("x", 2*maxExchangeBytes)}}
	assert.Equal(t, 1, exchangeLen([]*Op{huge, huge}))
}

func TestViewBracketsTheServersClock(t *testing.T) {
	const ms = 1_000_000
	view := &View{Confirmed: 10 * ms, received: 14 * ms, micros: 5_000_000}
	assert.EqualValues(t, 5006, view.Earliest(20*ms))
	assert.EqualValues(t, 5010, view.Latest(20*ms))

	op := &Op{Now: 5010, Stamp: &Stamp{Sent: 20 * ms}}
	assert.EqualValues(t, 119*ms, op.Local(5110))
	assert.EqualValues(t, 20*ms, op.Local(0))
	assert.Greater(t, op.Local(99999999999999), op.Local(5110), "the longest expiry must not overflow")
}
