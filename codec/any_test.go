package codec_test

import (
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/codec"
)

func TestAnyKeepsItsDynamicType(t *testing.T) {
	held := []any{
		nil, true, "", "\xff", 5, int8(5), int16(5), int32(5), int64(5), uint(5), uint8(5), uint16(5), uint32(5), uint64(5),
		float32(5), 5.0, json.Number("5.0"), json.RawMessage("5 "), time.Second, summer.In(zone(t, "Europe/Lisbon")), [16]byte{1},
		[]byte(nil), []byte{}, []string(nil), []string{}, []any(nil), []any{}, map[string]any(nil), map[string]any{},
		map[string][]string{"a": {"b"}}, []map[string]any{{"a": []any{map[string]any{"b": []any{[]int{1}}}}}},
	}
	keeps(t, held...)
	keeps(t, held)
	keeps(t, map[string]any{"all": held})
	keeps(t, nil, new(any), new(any(1)))
}

func TestAnyOfAnotherTypeFailsEncode(t *testing.T) {
	type event struct{ Extra map[string]any }
	for _, held := range []any{point{}, new(1), status(1), map[int]any{}, []any{func() {}}, [][][][]int{}} {
		requireUnencodable(t, codec.Default[event], event{map[string]any{"k": held}}, "event.Extra[] holds a ")
	}
	byMap, bySlice := map[string]any{}, []any{nil}
	byMap["self"], bySlice[0] = byMap, bySlice
	requireUnencodable(t, codec.Default[any], any(byMap), "cyclic")
	requireUnencodable(t, codec.Default[any], any(bySlice), "cyclic")
	requireUnencodable(t, codec.JSON[any], any(byMap), "cycle")
}

func TestJSONKeepsInAnAnyWhatItReadsBack(t *testing.T) {
	keepsAsJSON(t, nil, map[string]any{}, map[string]any{"a": []any{nil, true, 1.5, "b", []any{}}})
	for _, held := range []any{5, json.Number("5"), []string{}, []any(nil), winter} {
		requireUnencodable(t, codec.JSON[map[string]any], map[string]any{"k": held}, "codec.Default")
	}
}

func TestAnyGolden(t *testing.T) {
	c := open(t, codec.Default[[]any])
	require.Equal(t, "cbor/1 []any", c.Shape())
	data, err := c.Encode([]any{nil, 5, []string{"a"}})
	require.NoError(t, err)
	require.Equal(t, "83808080"+"60"+"616905"+"625b73"+"816161", hex.EncodeToString(data))

	for _, corrupt := range []string{"\x81\x80\x61?\x05", "\x81\x80\x61a\x80\x60", "\x81\x80" + strings.Repeat("\x62[a\x81\x80", 1<<16)} {
		_, err = c.Decode([]byte(corrupt))
		require.Error(t, err)
	}
}

// These are built as the column types of GORM are.
type (
	jsonColumn[T any] struct{ data T }
	jsonMap           map[string]any
	link              url.URL
	day               time.Time
	deletedAt         sql.NullTime
)

func (c jsonColumn[T]) Data() T                          { return c.data }
func (jsonColumn[T]) GormDataType() string               { return "json" }
func (c jsonColumn[T]) MarshalJSON() ([]byte, error)     { return json.Marshal(c.data) }
func (c *jsonColumn[T]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &c.data) }
func (m jsonMap) MarshalJSON() ([]byte, error)           { return json.Marshal(map[string]any(m)) }
func (m *jsonMap) UnmarshalJSON(data []byte) error       { return json.Unmarshal(data, (*map[string]any)(m)) }

func TestColumnTypesAreStoredByTheirFields(t *testing.T) {
	type settings struct {
		Flags []string `json:"flags,omitempty"`
		Limit any
	}
	type row struct {
		Settings jsonColumn[settings]
		Extra    jsonMap
		Home     link
		Born     day
		Deleted  deletedAt
	}
	at := summer.In(zone(t, "Europe/Lisbon"))
	keeps(t, row{}, row{
		jsonColumn[settings]{settings{[]string{}, 5}}, jsonMap{"seats": json.Number("5")},
		link{Host: "example.com", User: url.UserPassword("u", ""), RawQuery: "a&b"}, day(at), deletedAt{at, true},
	})
	require.Equal(t, "cbor/1 {data:{X:int8,Y:uint64}}", open(t, codec.Default[jsonColumn[point]]).Shape())
}

// optional has private fields and only JSON marshalers.
type optional[T any] struct {
	value T
	set   bool
}

func (o optional[T]) MarshalJSON() ([]byte, error) {
	if !o.set {
		return []byte("null"), nil
	}
	return json.Marshal(o.value)
}

func (o *optional[T]) UnmarshalJSON(data []byte) error {
	o.set = string(data) != "null"
	return json.Unmarshal(data, &o.value)
}

func TestDefaultFallsBackOnAJSONMarshaler(t *testing.T) {
	keeps(t, []*optional[point]{nil, {}, {point{1, 2}, true}})
	requireUnencodable(t, codec.Default[optional[int]], optional[int]{value: 1}, ".value does not come back equal")
	require.Contains(t, open(t, codec.Default[optional[point]]).Shape(), `{value"":{X"":int8,Y"":uint64},set"":bool}`)
}

func TestMarshalerRanksAboveAnAny(t *testing.T) {
	require.Equal(t, "cbor/1 Binary(github.com/fencecache/fencecache/codec_test.attributes)map[string]interface",
		open(t, codec.Default[attributes]).Shape())

	type event struct {
		time.Time // Its promoted marshalers cannot stand for the struct.
		Extra     any
	}
	keeps(t, event{winter, 1})
}
