package values_test

import (
	"math/big"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fencecache/fencecache/internal/lib/values"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func assertNearHeap[V any](t *testing.T, name string, build func() V) {
	t.Helper()
	size, first := values.Sizer[V](), build()
	held := make([]V, max(4, (2<<20)/size(&first)))
	before := liveHeap()
	for i := range held {
		held[i] = build()
	}
	actual, estimate := liveHeap()-before, 0
	for i := range held {
		estimate += size(&held[i])
	}
	t.Logf("%s: estimate/heap = %.2f", name, float64(estimate)/float64(actual))
	assert.InEpsilon(t, actual, estimate, 0.2, name)
}

func text(n int) string { return strings.Repeat("x", n) }

func TestSizeIsNearTheRealHeap(t *testing.T) {
	assertNearHeap(t, "flat", func() flat { return flat{Name: text(130), At: time.Now(), Pair: [2]string{text(9), text(33)}} })
	assertNearHeap(t, "large", func() []byte { return make([]byte, 10, 33_000) })
	assertNearHeap(t, "private", func() *big.Int { return new(big.Int).Lsh(big.NewInt(1), 999) })
	assertNearHeap(t, "boxed", func() []any { return []any{text(20), &line{SKU: text(40)}, flat{Name: text(50)}} })
	assertNearHeap(t, "nested", func() *order {
		return &order{Lines: []line{{text(12), make([]int16, 9)}}, Groups: map[int8][]line{1: make([]line, 20)}, Next: &order{}}
	})
	assertNearHeap(t, "wide map", func() map[int][200]byte { return map[int][200]byte{1: {}, 2: {}} })
	for _, n := range []int{0, 3, 9, 100, 5000} {
		assertNearHeap(t, "map of "+strconv.Itoa(n), func() map[int]string {
			m := map[int]string{}
			for i := range n {
				m[i] = text(20)
			}
			return m
		})
	}
	assertNearHeap(t, "protobuf", func() *structpb.Struct {
		message, err := structpb.NewStruct(map[string]any{text(16): []any{1, text(100)}})
		require.NoError(t, err)
		proto.Size(message) // Links the message to its type's shared tables.
		return message
	})
}

func TestSizeEndsOnCycles(t *testing.T) {
	ring := &order{}
	ring.Next = ring
	single := &order{}
	size := values.Sizer[*order]()
	require.Equal(t, size(&single), size(&ring))

	loop := map[string]any{}
	loop["self"] = []any{loop}
	require.Positive(t, values.Sizer[map[string]any]()(&loop))
}

func BenchmarkSizeFlat(b *testing.B) {
	size, value := values.Sizer[flat](), flat{Name: text(200)}
	for b.Loop() {
		size(&value)
	}
}
