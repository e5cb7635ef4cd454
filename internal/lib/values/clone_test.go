package values_test

import (
	"container/list"
	"flag"
	"math/big"
	"net/netip"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// TestMain fixes the seed, unless -rapid.seed is given.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type (
	flat struct {
		ID   int64
		Name string
		At   time.Time
		Addr netip.Addr
		Pair [2]string
	}
	line struct {
		SKU   string
		Sizes []int16
	}
	order struct {
		Tags   []string
		Lines  []line
		Slots  [2]*line
		Count  *int
		Labels map[string]string
		Groups map[int8][]line
		Next   *order
	}
)

func TestImmutable(t *testing.T) {
	require.True(t, values.Immutable[flat]())
	require.True(t, values.Immutable[string]())
	require.False(t, values.Immutable[*flat]())
	require.False(t, values.Immutable[[1]line]())
	require.False(t, values.Immutable[big.Int]())
	require.False(t, values.Immutable[any]())
	require.False(t, values.Immutable[func()]())
}

// wipe zeroes all that can be reached from v.
func wipe(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		wipe(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, elem := range v.Seq2() {
			wipe(elem)
		}
		if v.Kind() == reflect.Map {
			v.Clear()
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			wipe(field)
		}
	default:
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func TestCloneIsEqualAndSharesNothing(t *testing.T) {
	clone := clonerOf[order]()
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Int().Draw(t, "seed")
		original, want := rapid.Make[order]().Example(seed), rapid.Make[order]().Example(seed)
		copied := clone(original)
		require.Equal(t, want, copied)
		wipe(reflect.ValueOf(&copied))
		require.Equal(t, want, original)
	})
}

func TestCloneKeepsNilEmptyAndSpareCapacityApart(t *testing.T) {
	clone := clonerOf[order]()
	require.Equal(t, order{}, clone(order{}))
	empty := order{Tags: make([]string, 0, 4), Lines: []line{}, Labels: map[string]string{}, Groups: map[int8][]line{}}
	copied := clone(empty)
	require.Equal(t, empty, copied)
	copied.Tags = append(copied.Tags, "mine")
	require.Empty(t, empty.Tags[:1][0])
}

func TestCloneCopiesPrivateState(t *testing.T) {
	number := big.NewInt(5)
	clonerOf[*big.Int]()(number).SetInt64(6)
	require.EqualValues(t, 5, number.Int64())

	price := decimal.New(1250, -2)
	require.Equal(t, price, clonerOf[decimal.Decimal]()(price))

	type holder struct{ queue *list.List }
	ring := holder{list.New()}
	ring.queue.PushBack([]int{1})
	copied := clonerOf[holder]()(ring)
	front, ok := copied.queue.Front().Value.([]int)
	require.True(t, ok)
	front[0] = 2
	copied.queue.Remove(copied.queue.Front())
	require.Zero(t, copied.queue.Len())
	require.Equal(t, []int{1}, ring.queue.Front().Value)
}

type graph map[string]any

func (graph) MarshalText() ([]byte, error) { return nil, nil }

func TestCloneFollowsACycleUnderAMarshaler(t *testing.T) {
	original, loop := graph{}, &order{}
	original["self"], original["loop"], loop.Next = original, loop, loop
	copied := clonerOf[[]graph]()([]graph{original})[0]
	copied["mark"] = 1
	require.Len(t, copied["self"], 3)
	require.Len(t, original, 2)
	copiedLoop, ok := copied["loop"].(*order)
	require.True(t, ok)
	require.Same(t, copiedLoop, copiedLoop.Next)
	require.NotSame(t, loop, copiedLoop)
}

func TestCloneKeepsInternedIdentity(t *testing.T) {
	original := []flat{{At: time.Now().Round(0), Addr: netip.MustParseAddr("fe80::1%eth0")}}
	equal := original[0] == clonerOf[[]flat]()(original)[0]
	require.True(t, equal)
}

func TestCloneAllocatesOnlyTheCopies(t *testing.T) {
	clone, value := clonerOf[line](), line{"a", []int16{1, 2}}
	require.Equal(t, 1, int(testing.AllocsPerRun(10, func() { clone(value) })))
}

func TestCloneOfAnImmutableTypeResetsWithoutAllocating(t *testing.T) {
	type row struct {
		At    [2]time.Time
		Hash  string `cache:"-"`
		tries int    `cache:"-"`
	}
	now := time.Now()
	clone, value := clonerOf[row](), row{[2]time.Time{now, now}, "h", 1}
	require.Equal(t, row{At: [2]time.Time{now.Round(0), now.Round(0)}}, clone(value))
	require.Zero(t, testing.AllocsPerRun(10, func() { clone(value) }))
}

func TestCloneOmitsFieldsFromMemoryWithoutPointers(t *testing.T) {
	type pin struct {
		ID   int
		Code int `cache:"-"`
	}
	type pins struct {
		One   *pin
		Array [1]pin
		List  []pin
		Boxed any
	}
	original := pins{&pin{1, 9}, [1]pin{{2, 9}}, []pin{{3, 9}}, pin{4, 9}}
	require.Equal(t, pins{&pin{1, 0}, [1]pin{{2, 0}}, []pin{{3, 0}}, pin{4, 0}}, clonerOf[pins]()(original))
	require.Equal(t, pins{&pin{1, 9}, [1]pin{{2, 9}}, []pin{{3, 9}}, pin{4, 9}}, original)
}

func TestCloneEndsOnAnExportedCycle(t *testing.T) {
	original := map[string]any{}
	original["left"], original["right"] = original, original
	copied := clonerOf[map[string]any]()(original)
	require.Len(t, copied["left"], 2)
	clear(copied)
	require.Len(t, original, 2)
}

func clonerOf[V any]() func(V) V { return values.Cloner[V](reflect.TypeFor[V](), nil) }
