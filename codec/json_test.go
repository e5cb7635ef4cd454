package codec_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fencecache/fencecache/codec"
)

func keepsAsJSON[V any](t *testing.T, values ...V) {
	t.Helper()
	requireKept(t, codec.JSON[V], values...)
}

func TestJSONKeepsData(t *testing.T) {
	keepsAsJSON(t, product{}, sampleProduct())
	keepsAsJSON(t, category{}, category{Children: []category{{Children: []category{}}}, Parent: &category{}})
	keepsAsJSON(t, nil, []byte{}, []byte{0xff})
	keepsAsJSON[uint64](t, math.MaxUint64)
	keepsAsJSON(t, map[uuid.UUID]*big.Int{uuid.New(): big.NewInt(5)})
	keepsAsJSON(t, map[netip.Addr]status{netip.MustParseAddr("192.0.2.1"): 1})

	type base struct{ ID int64 }
	type order struct {
		base
		Total  json.Number `json:"total,omitempty"`
		Placed time.Time   `json:"placed,omitzero"`
	}
	keepsAsJSON(t, order{}, order{base{1}, "1.50", time.Unix(1, 2).UTC()})
}

func TestJSONRefusesWhatItWouldLose(t *testing.T) {
	type base struct{ ID int }
	requireRefused(t, codec.JSON[struct{ cost int }], ".cost", "unexported")
	requireRefused(t, codec.JSON[struct {
		Hash string `json:"-" cache:"keep"`
	}], ".Hash", "codec.Default")
	requireRefused(t, codec.JSON[struct {
		Tags []string `json:"tags,omitempty"`
	}], ".Tags", "omitzero")
	requireRefused(t, codec.JSON[struct {
		At *time.Time `json:"at,omitzero"`
	}], ".At", "IsZero")
	requireRefused(t, codec.JSON[struct {
		base
		ID int
	}], ".ID", "shares")
	requireRefused(t, codec.JSON[struct {
		time.Time
		X int
	}], "embedded")
	requireRefused(t, codec.JSON[struct{ *product }], ".product")
	requireRefused(t, codec.JSON[struct{ *big.Int }], "embedded")
	requireRefused(t, codec.JSON[map[string]big.Int], "inside a map")
	requireRefused(t, codec.JSON[map[base]int], "[key]")
	requireRefused(t, codec.JSON[[]error], "interface")
	requireRefused(t, codec.JSON[json.RawMessage], "reformats")
	requireRefused(t, codec.JSON[*timestamppb.Timestamp], "codec.Default", "protocodec")
}

func TestJSONFailsOnValuesThatItWouldChange(t *testing.T) {
	requireUnencodable(t, codec.JSON[product], product{Tags: []string{"\xff"}}, "product.Tags[] is not valid UTF-8")
	requireUnencodable(t, codec.JSON[map[string]int], map[string]int{"\xff": 1}, "UTF-8")
	requireUnencodable(t, codec.JSON[float64], math.NaN(), "NaN")
	requireUnencodable(t, codec.JSON[*[]int], new([]int), "null")
	requireUnencodable(t, codec.JSON[*uuid.NullUUID], &uuid.NullUUID{}, "null")
	requireUnencodable(t, codec.JSON[status], 7, "mend the marshaler")
	requireUnencodable(t, codec.JSON[time.Time], time.Unix(0, 0).In(time.FixedZone("", 61)), "seconds")
	requireUnencodable(t, codec.JSON[time.Time], time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), "year")
	requireUnencodable(t, codec.JSON[*any], new(any), "null")

	type sparse struct {
		Delta float64    `json:",omitempty"`
		Pair  [1]float32 `json:",omitzero"`
		At    time.Time  `json:",omitzero"`
	}
	negativeZero := math.Copysign(0, -1)
	requireUnencodable(t, codec.JSON[sparse], sparse{Delta: negativeZero}, ".Delta is omitted")
	requireUnencodable(t, codec.JSON[sparse], sparse{Pair: [1]float32{float32(negativeZero)}}, ".Pair is omitted")
	requireUnencodable(t, codec.JSON[sparse], sparse{At: time.Time{}.In(time.FixedZone("", 3600))}, ".At is omitted")

	_, err := open(t, codec.JSON[product]).Decode([]byte(`{"id":`))
	require.Error(t, err)
}
