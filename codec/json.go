package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"unsafe"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// JSON returns a codec on encoding/json, for entries that people read. It
// honours json tags and marshalers, and is slower and stricter than [Default].
// A field tagged cache:"-" is left out. If a time is not in UTC, a second line
// after the document names the zones.
//
// A type that could lose data, such as one with omitempty on a slice, is refused
// with [ErrUnsupportedType]. Encode fails for a value that JSON would change,
// such as a string that is not UTF-8, or an int in an any.
func JSON[V any]() (Codec[V], error) { return newJSON[V](reflect.TypeFor[V]()) }

// newJSON reads a V as a t, which must have the same layout.
func newJSON[V any](t reflect.Type) (Codec[V], error) {
	if err := checkTags(t); err != nil {
		return nil, err
	}
	root, shape, err := jsonSchemaOf(t)
	if err != nil {
		return nil, err
	}
	return &jsonCodec[V]{newStructural[V](t, "json/1 "+shape, values.ResetsOf(t)), nilPointerTo(t), root}, nil
}

type jsonCodec[V any] struct {
	structural[V]
	pointer nilPointer
	check   jsonCheck
}

// zoneListStart is in no document, since encoding/json writes a single line.
var zoneListStart = []byte("\n")

func (c *jsonCodec[V]) Encode(value V) (data []byte, err error) {
	defer finishEncode[V](&err)
	state := &struct { // One allocation serves both.
		value V
		zoned bool
	}{value: value}
	c.prepare(&state.value)
	pointer := c.pointer.at(unsafe.Pointer(&state.value))
	if err := c.check(reflect.ValueOf(pointer).Elem(), jsonWalk{zoned: &state.zoned}); err != nil {
		return nil, err
	}
	if data, err = json.Marshal(pointer); err != nil || !state.zoned {
		return data, err
	}
	zones, err := c.listZones(state.value)
	if err != nil {
		return nil, err
	}
	return slices.Concat(data, zoneListStart, zones), nil
}

func (c *jsonCodec[V]) Decode(data []byte) (_ V, err error) {
	defer finishDecode[V](&err)
	var value, zero V
	document, zones, _ := bytes.Cut(data, zoneListStart)
	if err := json.Unmarshal(document, c.pointer.at(unsafe.Pointer(&value))); err != nil {
		return zero, err
	}
	if err := c.restore(&value, zones); err != nil {
		return zero, err
	}
	return value, nil
}
