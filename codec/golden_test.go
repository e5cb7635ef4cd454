package codec_test

import (
	"encoding/hex"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/codec"
)

// Stored entries must open in later releases: bytes may only change here
// together with their shape.

type golden struct {
	ID     int64          `json:"id"`
	Name   string         `json:"name,omitempty"`
	Ratio  float64        `json:"ratio"`
	Blob   []byte         `json:"blob"`
	At     []time.Time    `json:"at"`
	Counts map[string]int `json:"counts"`
	Points map[int]point  `json:"points"`
	IDs    *[]int         `json:"ids"`
	Addr   netip.Addr     `json:"addr"`
	Total  *big.Int       `json:"total"`
	Tree   tree           `json:"tree"`
}

func goldenValue() golden {
	return golden{
		ID: -42, Name: "é", Ratio: 0.5, Blob: []byte{1},
		At:     []time.Time{time.Unix(1700000000, 5).UTC(), time.Unix(60, 0).In(time.FixedZone("", -4980))},
		Counts: map[string]int{"b": 2, "a": 1}, Points: map[int]point{2: {3, 4}, 1: {}}, IDs: &[]int{},
		Addr: netip.MustParseAddr("192.0.2.1"), Total: big.NewInt(1000), Tree: tree{"a": {"b": nil}},
	}
}

func requireGolden(t *testing.T, c codec.Codec[golden], shape string, stored []byte) {
	t.Helper()
	assert.Equal(t, shape, c.Shape())
	data, err := c.Encode(goldenValue())
	require.NoError(t, err)
	require.Equal(t, stored, data)
	decoded, err := c.Decode(stored)
	require.NoError(t, err)
	require.Equal(t, goldenValue(), decoded)
}

func TestDefaultGolden(t *testing.T) {
	assert.Equal(t, "string", open(t, codec.Default[string]).Shape())
	assert.Equal(t, "bytes", open(t, codec.Default[[]byte]).Shape())

	stored, err := hex.DecodeString("8b" + "3829" + "62c3a9" + "fb3fe0000000000000" + "4101" +
		"82" + "4c000000006553f10000000005" + "50000000000000003c00000000ffffec8c" +
		"a2616101616202" + "80" + "8180" + "44c0000201" + "1903e8" + "80" +
		"82" + "8201820000" + "8202820304" + // Points
		"81826161" + "80" + "80" + "81826162" + "80" + "80" + "f6") // Tree
	require.NoError(t, err)
	requireGolden(t, open(t, codec.Default[golden]),
		"cbor/1 {ID:int64,Name:string,Ratio:float64,Blob:[]uint8,At:[]time,Counts:map[string]int,"+
			"Points:pairs[int]{X:int8,Y:uint64},IDs:*[1][]int,Addr:Binary(net/netip.Addr),"+
			"Total:*Text(math/big.Int),Tree:pairs[string]@0} @0=pairs[string]@0", stored)
}

func TestJSONGolden(t *testing.T) {
	requireGolden(t, open(t, codec.JSON[golden]),
		`json/1 @0 @0={ID"id":int64,Name"name,omitempty":string,Ratio"ratio":float64,Blob"blob":[]uint8,`+
			`At"at":[]time,Counts"counts":map[string]int,Points"points":map[int]@1,IDs"ids":*[]int,`+
			`Addr"addr":Text(net/netip.Addr),Total"total":*JSON(math/big.Int),Tree"tree":@2} `+
			`@1={X"X":int8,Y"Y":uint64} @2=map[string]@3 @3=map[string]@3`,
		[]byte(`{"id":-42,"name":"é","ratio":0.5,"blob":"AQ==",`+
			`"at":["2023-11-14T22:13:20.000000005Z","1969-12-31T22:38:00-01:23"],"counts":{"a":1,"b":2},`+
			`"points":{"1":{"X":0,"Y":0},"2":{"X":3,"Y":4}},"ids":[],"addr":"192.0.2.1","total":1000,"tree":{"a":{"b":null}}}`))
}

func shapes[V any](t *testing.T) []string {
	t.Helper()
	return []string{open(t, codec.Default[V]).Shape(), open(t, codec.JSON[V]).Shape()}
}

func TestShapeFollowsStructure(t *testing.T) {
	type renamed point
	require.Equal(t, shapes[point](t), shapes[renamed](t))

	seen := map[string]bool{}
	for _, pair := range [][]string{
		shapes[struct{ A, B int }](t), shapes[struct{ B, A int }](t), shapes[struct{ A, C int }](t),
		shapes[struct{ A, B, C int }](t), shapes[struct{ A, B int32 }](t), shapes[struct{ A, B *int }](t),
		shapes[struct{ A, B []point }](t), shapes[struct{ A, B [2]point }](t), shapes[struct{ A, B []product }](t),
	} {
		for _, shape := range pair {
			require.False(t, seen[shape], shape)
			seen[shape] = true
		}
	}

	plain, tagged := shapes[struct{ A int }](t), shapes[struct {
		A int `json:"a"`
	}](t)
	require.Equal(t, plain[0], tagged[0])
	require.NotEqual(t, plain[1], tagged[1])
}
