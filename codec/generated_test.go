package codec_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"
	"unsafe"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fencecache/fencecache/codec"
)

// sample is a value as a loader gives it, and as every caller should get it.
type sample struct{ loaded, want reflect.Value }

// model is a generated type, with a way to draw its values.
type model struct {
	typ  reflect.Type
	draw func(*rapid.T) sample
}

func leaf[T any](values *rapid.Generator[T]) model {
	return model{reflect.TypeFor[T](), func(t *rapid.T) sample {
		v := reflect.ValueOf(new(values.Draw(t, "leaf"))).Elem()
		return sample{v, v}
	}}
}

func leaves(t *testing.T) []model {
	t.Helper()
	zones := []*time.Location{time.UTC, time.Local, zone(t, "Australia/Lord_Howe"), time.FixedZone("", 3600), time.FixedZone("CET", 3600)}
	times := rapid.Custom(func(t *rapid.T) time.Time {
		return time.Unix(rapid.Int64Range(0, 1<<32).Draw(t, "unix"), 7).In(rapid.SampledFrom(zones).Draw(t, "zone"))
	})
	basics := rapid.OneOf(rapid.Just[any](nil), rapid.Int().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(),
		times.AsAny(), rapid.Just[any](json.Number("1.0")), rapid.SliceOfN(rapid.Byte(), 0, 2).AsAny())
	return []model{
		leaf(rapid.Bool()), leaf(rapid.Int8()), leaf(rapid.Uint64()), leaf(rapid.Float32()), leaf(rapid.Float64()),
		leaf(rapid.String()), leaf(rapid.SampledFrom([]string{"", "\xff"})), leaf(rapid.SampledFrom([]status{0, 1, 7})),
		leaf(times), leaf(rapid.Map(times, func(at time.Time) stamp { return stamp{at} })),
		leaf(rapid.Map(times, func(at time.Time) optional[time.Time] { return optional[time.Time]{at, true} })),
		leaf(rapid.OneOf(basics, rapid.MapOfN(rapid.String(), basics, 0, 2).AsAny())),
		leaf(rapid.Map(rapid.Int64Range(1, 1000), func(n int64) decimal.Decimal { return decimal.New(n, -2) })),
		leaf(rapid.SampledFrom([]amount{{big.NewInt(10_000)}, {big.NewInt(10_001)}})),
		leaf(rapid.SampledFrom([]netip.Addr{{}, netip.IPv6Loopback()})),
	}
}

func drawModel(t *rapid.T, leaves []model, depth int) model {
	kinds := []reflect.Kind{reflect.Struct, reflect.Struct, reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map, reflect.Invalid}
	switch kind := rapid.SampledFrom(kinds).Draw(t, "kind"); {
	case depth == 0 || kind == reflect.Invalid:
		return leaves[rapid.IntRange(0, 1000).Draw(t, "leaf")%len(leaves)]
	case kind == reflect.Struct:
		return drawStruct(t, leaves, depth-1)
	default:
		return containerOf(kind, drawModel(t, leaves, depth-1))
	}
}

func drawStruct(t *rapid.T, leaves []model, depth int) model {
	tags := []reflect.StructTag{"", "", "", `cache:"-"`, `json:"-" cache:"-"`, `json:",omitzero"`, `cache:"keep"`}
	fields := make([]reflect.StructField, rapid.IntRange(1, 4).Draw(t, "fields"))
	members := make([]model, len(fields))
	for i := range fields {
		members[i] = drawModel(t, leaves, depth)
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: members[i].typ, Tag: rapid.SampledFrom(tags).Draw(t, "tag")}
	}
	typ := reflect.StructOf(fields)
	return model{typ, func(t *rapid.T) sample {
		s := sample{reflect.New(typ).Elem(), reflect.New(typ).Elem()}
		for i, member := range members {
			part := member.draw(t)
			s.loaded.Field(i).Set(part.loaded)
			if fields[i].Tag.Get("cache") != "-" {
				s.want.Field(i).Set(part.want)
			}
		}
		return s
	}}
}

func containerOf(kind reflect.Kind, elem model) model {
	typ := map[reflect.Kind]reflect.Type{
		reflect.Pointer: reflect.PointerTo(elem.typ), reflect.Slice: reflect.SliceOf(elem.typ),
		reflect.Array: reflect.ArrayOf(2, elem.typ), reflect.Map: reflect.MapOf(reflect.TypeFor[int](), elem.typ),
	}[kind]
	return model{typ, func(t *rapid.T) sample {
		s := sample{reflect.New(typ).Elem(), reflect.New(typ).Elem()}
		n := 2
		if kind != reflect.Array {
			n = rapid.IntRange(-1, 2).Draw(t, "length, or -1 for nil")
		}
		if n >= 0 && kind == reflect.Slice {
			s = sample{reflect.MakeSlice(typ, n, n), reflect.MakeSlice(typ, n, n)}
		} else if n >= 0 && kind == reflect.Map {
			s = sample{reflect.MakeMap(typ), reflect.MakeMap(typ)}
		}
		for i := range n {
			part := elem.draw(t)
			put(s.loaded, i, part.loaded)
			put(s.want, i, part.want)
		}
		return s
	}}
}

func put(container reflect.Value, i int, elem reflect.Value) {
	switch container.Kind() {
	case reflect.Pointer:
		container.Set(pointerTo(elem))
	case reflect.Map:
		container.SetMapIndex(reflect.ValueOf(i), elem)
	default:
		container.Index(i).Set(elem)
	}
}

func pointerTo(v reflect.Value) reflect.Value {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p
}

func TestHitEqualsMissForGeneratedTypes(t *testing.T) {
	setLocal(t, zone(t, "Europe/Lisbon"))
	leaves := leaves(t)
	for name, newCodec := range map[string]func(reflect.Type) (codec.Codec[unsafe.Pointer], error){
		"default": codec.DefaultFor, "json": codec.JSONFor,
	} {
		t.Run(name, func(t *testing.T) {
			drawn, stored := 0, 0
			rapid.Check(t, func(t *rapid.T) {
				for range 10 {
					drawn++
					if checkModel(t, drawModel(t, leaves, 3), newCodec) {
						stored++
					}
				}
			})
			require.Greater(t, stored, drawn/2, "refusing everything is not a way to pass")
		})
	}
}

// checkModel requires that a value is refused, or is the same on a hit and on a miss.
func checkModel(t *rapid.T, m model, newCodec func(reflect.Type) (codec.Codec[unsafe.Pointer], error)) (stored bool) {
	c, err := newCodec(m.typ)
	if err != nil {
		require.ErrorIs(t, err, codec.ErrUnsupportedType)
		return false
	}
	s := m.draw(t)
	loaded := pointerTo(s.loaded).UnsafePointer()
	data, err := c.Encode(loaded)
	if err != nil {
		require.ErrorAs(t, err, new(*codec.ValueError))
		require.NotContains(t, err.Error(), "panic")
		return false
	}
	hit, err := c.Decode(data)
	require.NoError(t, err)
	for _, got := range []unsafe.Pointer{hit, c.Clone(loaded)} {
		require.Equal(t, s.want.Interface(), reflect.NewAt(m.typ, got).Elem().Interface())
		again, err := c.Encode(got)
		require.NoError(t, err)
		require.Equal(t, data, again, "equal values have equal bytes")
	}
	return true
}
