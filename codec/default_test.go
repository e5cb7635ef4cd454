package codec_test

import (
	"database/sql"
	"encoding/json"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fencecache/fencecache/codec"
)

func keeps[V any](t *testing.T, values ...V) {
	t.Helper()
	requireKept(t, codec.Default[V], values...)
}

func TestStringsAndBytesAreStoredAsTheyAre(t *testing.T) {
	type name string
	data, err := open(t, codec.Default[name]).Encode("a|\xff")
	require.NoError(t, err)
	require.Equal(t, []byte("a|\xff"), data)
	keeps[name](t, "", "a|\xff")
	keeps(t, json.RawMessage(nil), json.RawMessage{}, json.RawMessage("{ }"))

	c := open(t, codec.Default[[]byte])
	stored := []byte("abc")
	decoded, err := c.Decode(stored)
	require.NoError(t, err)
	decoded[0], c.Clone(stored)[1] = 'x', 'x'
	require.Equal(t, []byte("abc"), stored)
}

func TestDefaultIgnoresTheTagsOfFormats(t *testing.T) {
	type user struct {
		Hash   string         `json:"-" cache:"keep"`
		Note   string         `cbor:"-"`
		Roles  []string       `json:"roles,omitempty"`
		Limits map[string]int `json:"limits,omitempty"`
		A      int            `json:"a,string"`
		Team   []user         `json:"team,omitempty"`
		_      int
	}
	keeps(t, user{}, user{Hash: "h", Note: "n", Roles: []string{}, Limits: map[string]int{}, A: 1, Team: []user{{Team: []user{}}}})
}

func TestDefaultKeepsEmbeddedFields(t *testing.T) {
	type base struct{ ID int }
	type Audit struct{ ID int }
	type order struct {
		base
		*Audit
		ID int
	}
	keeps(t, order{}, order{Audit: &Audit{}}, order{base{1}, &Audit{2}, 3})

	type stamped struct {
		time.Time
		X int
	}
	keeps(t, stamped{time.Unix(5, 6).UTC(), 7})
}

func TestDefaultKeepsNilApartFromEmpty(t *testing.T) {
	keeps(t, nil, []int{}, []int{0})
	keeps(t, nil, map[string]int{})
	keeps(t, nil, map[status]product{})
	keeps(t, nil, &product{})
	keeps(t, nil, new([]byte), &[]byte{})
	keeps(t, nil, new(map[string]int), &map[string]int{})
	keeps(t, nil, new(*int), new(new(0)))
	keeps(t, nil, &time.Time{})
	keeps(t, nil, &struct{}{})
}

func TestDefaultKeepsNumbersAndText(t *testing.T) {
	keeps[int64](t, math.MinInt64, math.MaxInt64)
	keeps[uint64](t, math.MaxUint64)
	keeps(t, complex(1, -2))
	keeps[status](t, 0, 1, 7)
	keeps(t, map[string][]string{"\xff": {"\xc3\x28"}})
	c := open(t, codec.Default[float64])
	for _, f := range []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), math.SmallestNonzeroFloat64} {
		require.Equal(t, math.Float64bits(f), math.Float64bits(roundTrip(t, c, f)))
	}
	keeps(t, float32(math.Inf(1)), math.MaxFloat32)
}

func TestDefaultKeepsInstantAndOffset(t *testing.T) {
	keeps(t, time.Time{}, time.Date(-40000, 1, 1, 0, 0, 0, 1, time.UTC), time.Date(123456, 1, 1, 0, 0, 0, 999999999, time.UTC))
	type date time.Time
	keeps(t, date(time.Unix(1, 2).UTC()))

	c := open(t, codec.Default[time.Time])
	now := time.Now()
	require.Equal(t, now.Round(0), roundTrip(t, c, now))
	for _, offset := range []int{19800, -60, -17762, 1} {
		zoned := now.In(time.FixedZone("X", offset))
		got := roundTrip(t, c, zoned)
		_, gotOffset := got.Zone()
		require.True(t, got.Equal(zoned))
		require.Equal(t, offset, gotOffset)
	}
}

func TestDefaultKeepsCommonTypes(t *testing.T) {
	huge := new(big.Int).Lsh(big.NewInt(-3), 200)
	keeps(t, uuid.New())
	keeps(t, decimal.RequireFromString("-12.3400"))
	keeps(t, nil, huge, big.NewInt(7))
	keeps(t, map[string]big.Int{"a": *huge})
	keeps(t, big.NewRat(1, 3))
	keeps(t, netip.Addr{}, netip.MustParseAddr("fe80::1%eth0"), netip.MustParseAddr("::ffff:192.0.2.1"))
	keeps(t, []net.IP{{192, 0, 2, 1}, net.IPv4(192, 0, 2, 1)})
	keeps(t, url.URL{Scheme: "https", User: url.UserPassword("u", "p"), Host: "example.com", Path: "/a b"})
	keeps(t, []json.RawMessage{nil, {}, []byte(`{ "a": 1 }`)})
	keeps(t, sql.NullString{String: "left over"}, sql.NullString{Valid: true})
	keeps(t, sql.NullTime{}, sql.NullTime{Time: time.Unix(1, 0).UTC(), Valid: true})
	keeps(t, sql.Null[decimal.Decimal]{V: decimal.New(5, -1), Valid: true})
	keeps(t, []token{{1, 2}})
}

func TestDefaultKeepsMapKeys(t *testing.T) {
	type cell struct {
		Row int
		Col string `json:"-" cache:"keep"`
	}
	keeps(t, map[cell]bool{{1, "a"}: true, {1, "b"}: false})
	keeps(t, map[uuid.UUID]struct{}{uuid.New(): {}})
	keeps(t, map[netip.Addr]int{netip.MustParseAddr("192.0.2.1"): 1})
}

func TestDefaultKeepsLargeAndDeepValues(t *testing.T) {
	keeps(t, make([]int, 200_000))
	keeps(t, tree{"a": {"b": nil, "c": {}}, "d": {"e": {"f": nil}}})
	shared := &category{Name: "shared"}
	deep := category{Related: map[string]*category{"a": shared, "b": shared, "c": nil}}
	for range 2000 {
		deep = category{Children: []category{deep}, Parent: shared}
	}
	keeps(t, deep)
}

func TestCyclicValuesFailToEncode(t *testing.T) {
	byPointer := &category{Name: strings.Repeat("x", 1000)}
	byPointer.Parent = byPointer
	bySlice := make([]category, 1)
	bySlice[0].Children = bySlice
	byMap := tree{}
	byMap["self"] = byMap

	requireUnencodable(t, codec.Default[*category], byPointer, "cyclic")
	requireUnencodable(t, codec.Default[[]category], bySlice, "cyclic")
	requireUnencodable(t, codec.Default[tree], byMap, "cyclic")
	requireUnencodable(t, codec.JSON[*category], byPointer, "cyclic")
	requireUnencodable(t, codec.JSON[[]category], bySlice, "cyclic")
	requireUnencodable(t, codec.JSON[tree], byMap, "cyclic")
}

func TestMarshalerErrorsAreWrapped(t *testing.T) {
	_, err := open(t, codec.Default[token]).Encode(token{kind: 0xff})
	require.ErrorIs(t, err, errRevoked)
}

func TestDefaultRefusesWhatItWouldLose(t *testing.T) {
	type line struct{ cost int }
	type order struct{ Lines []line }
	_ = line{}.cost
	requireRefused(t, codec.Default[order], "order.Lines[].cost", "export it")
	requireRefused(t, codec.Default[struct{ Err error }], ".Err", "concrete type")
	requireRefused(t, codec.Default[struct{ F func() }], ".F", "func")
	requireRefused(t, codec.Default[chan int], "chan")
	requireRefused(t, codec.Default[struct{ sync.Mutex }], ".Mutex.", "unexported")
	requireRefused(t, codec.Default[map[*int]int], "[key]", "pointer")
	requireRefused(t, codec.Default[map[time.Time]int], "[key]", "Unix")
	requireRefused(t, codec.Default[*big.Float], "precision")
	requireRefused(t, codec.Default[struct{ big.Float }], "precision")
	requireRefused(t, codec.Default[[]*timestamppb.Timestamp], `import _ "github.com/fencecache/fencecache/codec/protocodec"`)
	requireRefused(t, codec.Default[struct{ *token }], "embedded")
	requireRefused(t, codec.Default[struct {
		time.Time
		x int
	}], "embedded")
}

func TestCorruptBytesFailToDecode(t *testing.T) {
	c := open(t, codec.Default[category])
	data, err := c.Encode(category{Name: "a", Children: []category{{Name: "b"}}})
	require.NoError(t, err)
	for n := range data {
		_, err := c.Decode(data[:n])
		require.Error(t, err)
	}
	_, err = c.Decode(append(data, 0))
	require.ErrorContains(t, err, "follow")

	_, err = open(t, codec.Default[[]product]).Decode([]byte("\x9a\x7f\xff\xff\xff"))
	require.Error(t, err, "claims two billion elements")
	_, err = open(t, codec.Default[token]).Decode([]byte("\x40"))
	require.ErrorContains(t, err, "panic")

	type list struct{ Next *list }
	_, err = open(t, codec.Default[list]).Decode([]byte(strings.Repeat("\x81\x80", 1<<20)))
	require.ErrorContains(t, err, "nested")
}
