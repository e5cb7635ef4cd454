package main

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/typepb"

	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/codec/protocodec"
)

func batchSizeRows() (rows []row) {
	for _, kind := range []struct {
		name, about string
		cached      bool
	}{{"batch-size/redis", "Redis hits", true}, {"batch-size/fill", "misses and fills", false}} {
		r := row{
			name: kind.name, about: kind.about + " in batches, 1 caller; an op is a key; another client pings", headline: timePerOp,
			targets: []target{ratio("100000 keys", "100 keys", timePerOp, atMost(1.5)), ratio("100000 keys", "100 keys", allocated, atMost(1.5))},
		}
		for size := 100; size <= 100_000; size *= 10 {
			e := standard.variant(fmt.Sprintf("%d keys", size), batches(size, max(size, 10_000), kind.cached))
			e.watchStalls = true
			r.entrants = append(r.entrants, e)
		}
		rows = append(rows, r)
	}
	return rows
}

// tagNames[0] is on every tagged entry.
var tagNames = span(0, 1024, func(i int) string { return fmt.Sprintf("tenant:%d", i) })

// tagged gives each entry n tags: the shared one, and others that one entry in 16 has.
func tagged[V any](w workload[int64, V], n int) workload[int64, V] {
	var sets [16][]string
	for group := range sets {
		sets[group] = slices.Concat(tagNames[:1], tagNames[1+group*n:][:n-1])
	}
	w.region.Tags = func(id int64) []string { return sets[id%int64(len(sets))] }
	return w
}

// A path is one of the three ways in which a read can go.
type path struct {
	name, about string
	run         scenario
}

var paths = []path{
	{"hot", "hot hits, 2 callers", hotHits(hotKeys, 2)},
	{"redis", "Redis hits, 64 callers", redisHits(widerKeys, 64)},
	{"fill", "misses and fills, 64 callers", fills(widerKeys, 64)},
}

func tagRows() (rows []row) {
	for _, p := range paths {
		r := row{
			name: "tags/" + p.name, about: p.about + ", by the number of tags on an entry", headline: timePerOp,
			entrants: []entrant{standard.variant("tags=0", p.run)},
			targets:  []target{ratio("tags=1", "tags=0", timePerOp, noBound), costPerTag},
		}
		for _, n := range []int{1, 4, 8} {
			r.entrants = append(r.entrants, tagged(standard, n).variant(fmt.Sprintf("tags=%d", n), p.run))
		}
		rows = append(rows, r)
	}
	return rows
}

func costPerTag(r *result) *verdict {
	one, eight := r.line("tags=1"), r.line("tags=8")
	return judge("time/op of each further tag", (eight.value(timePerOp)-one.value(timePerOp))/7, asTime, noBound, one, eight)
}

// messages carry a product's text in a message type that ships with protobuf, so that nothing has to be generated.
var messages = valueKind[*typepb.Field]{
	bytes: products.bytes,
	build: func(i int, version int64) *typepb.Field {
		p := products.build(i, version)
		return &typepb.Field{
			Number: int32(p.ID), OneofIndex: int32(p.Price), Kind: typepb.Field_TYPE_STRING, Packed: p.Active,
			JsonName: p.SKU, Name: p.Name, DefaultValue: p.Description,
		}
	},
	glance: func(m *typepb.Field, i int) (int64, error) {
		return 0, expect(m.GetNumber() == int32(i) && len(m.GetDefaultValue()) == descriptionBytes)
	},
	equal: func(a, b *typepb.Field) bool { return proto.Equal(a, b) },
}

func codecRows() (rows []row) {
	jsonCodec, err := codec.JSON[product]()
	if err != nil {
		panic(err)
	}
	asJSON, asProto := standard, byID(messages)
	asJSON.region.Codec, asProto.region.Codec = jsonCodec, protocodec.New[*typepb.Field]()
	for _, p := range paths {
		rows = append(rows, row{
			name: "codec/" + p.name, about: p.about + ", by codec",
			entrants: []entrant{standard.variant("default", p.run), asJSON.variant("JSON", p.run), asProto.variant("protobuf", p.run)},
		})
	}

	const keys = 1500
	raw := byID(texts(16 << 10))
	compressed := raw
	compressed.region.CompressAbove = 1 << 10
	compare := func(name, about string, headline metric, run scenario) row {
		return row{
			name: "compression/" + name, about: about + ", 16 KiB of text", headline: headline, oneRound: headline == entryMemory,
			entrants: []entrant{raw.variant("off", run), compressed.variant("on", run)},
			targets:  []target{ratio("on", "off", headline, noBound)},
		}
	}
	return append(rows,
		compare("redis", "Redis hits, 64 callers", throughput, redisHits(keys, 64)),
		compare("fill", "misses and fills, 64 callers", throughput, fills(keys, 64)),
		compare("memory", "Redis memory", entryMemory, redisMemory(keys)),
	)
}
