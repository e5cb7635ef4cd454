package codec_test

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fencecache/fencecache/codec"
)

// TestMain fixes the seed, unless -rapid.seed is given.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type (
	point struct {
		X int8
		Y uint64
	}
	record struct {
		Name   string
		Blob   []byte
		Score  float64
		Grid   [2][]point
		At     *point
		Counts map[string]int64
		Nested map[int16]map[string]*point
		Next   *record
	}
)

func TestAnyRecordComesBackEqual(t *testing.T) {
	for name, newCodec := range map[string]constructor[record]{"default": codec.Default[record], "json": codec.JSON[record]} {
		c := open(t, newCodec)
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			value := rapid.Make[record]().Draw(t, "value")
			decoded := roundTrip(t, c, value)
			require.Equal(t, value, decoded)

			first, err := c.Encode(value)
			require.NoError(t, err)
			second, err := c.Encode(c.Clone(decoded))
			require.NoError(t, err)
			require.Equal(t, first, second, "equal values have equal bytes")
		}))
	}
}

func FuzzDefaultDecode(f *testing.F) {
	type page struct {
		Product product
		Root    category
		Extra   any
	}
	c := open(f, codec.Default[page])
	seed, err := c.Encode(page{sampleProduct(), category{Children: []category{{}}, Related: map[string]*category{"a": {}}}, []any{1, time.Unix(0, 0).In(zone(f, "Europe/Lisbon"))}})
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := c.Decode(data)
		if err != nil {
			require.NotContains(t, err.Error(), "panic: ")
			return
		}
		roundTrip(t, c, value)
	})
}
