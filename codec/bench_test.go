package codec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/codec"
)

type listing struct {
	Product  product
	Variants []point
	Labels   map[string]string
}

func sampleListing() listing {
	return listing{sampleProduct(), []point{{1, 2}, {3, 4}}, map[string]string{"colour": "red", "size": "XL", "fit": "slim"}}
}

func BenchmarkDefault(b *testing.B) {
	benchmark(b, "string", codec.Default[string], strings.Repeat("x", 250))
	benchmark(b, "struct", codec.Default[product], sampleProduct())
	benchmark(b, "nested", codec.Default[listing], sampleListing())
	benchmark(b, "local", codec.Default[product], localProduct())
	benchmark(b, "any", codec.Default[map[string]any], map[string]any{"seats": 5, "plan": "pro", "flags": []any{true, 1.5}})
}

func localProduct() product {
	p := sampleProduct()
	p.Updated = time.Now()
	return p
}

func BenchmarkJSON(b *testing.B) {
	benchmark(b, "struct", codec.JSON[product], sampleProduct())
	benchmark(b, "local", codec.JSON[product], localProduct())
}

func benchmark[V any](b *testing.B, name string, newCodec constructor[V], value V) {
	b.Helper()
	c := open(b, newCodec)
	data, err := c.Encode(value)
	require.NoError(b, err)
	b.Run(name+"/encode", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.Encode(value)
		}
		b.ReportMetric(float64(len(data)), "bytes")
	})
	b.Run(name+"/decode", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.Decode(data)
		}
	})
	b.Run(name+"/clone", func(b *testing.B) {
		for b.Loop() {
			c.Clone(value)
		}
	})
}
