package codec

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/fxamacker/cbor/v2"
)

var (
	cborEncoder = must(cbor.EncOptions{
		Sort:          cbor.SortBytewiseLexical,
		NaNConvert:    cbor.NaNConvertNone,
		InfConvert:    cbor.InfConvertNone,
		TextMarshaler: cbor.TextMarshalerTextString,
	}.EncMode())

	// The limits are lifted so that all that encodes also decodes. The library
	// checks each length against the input before it allocates, and the nesting
	// within one item is bounded by its type.
	cborDecoder = must(cbor.DecOptions{
		MaxNestedLevels:  maxDepth,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
		UTF8:             cbor.UTF8DecodeInvalid,
		TextUnmarshaler:  cbor.TextUnmarshalerTextString,
	}.DecMode())
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// standInAt returns a pointer to the value at p, as the library should see it.
func (v *view) standInAt(p unsafe.Pointer) any { return v.standInPointer.at(p) }

func (v *view) valueAt(p unsafe.Pointer) reflect.Value { return reflect.NewAt(v.typ, p).Elem() }

// eachHole visits the holes of the value at p, in the order of their items.
func (v *view) eachHole(p unsafe.Pointer, visit func(*view, unsafe.Pointer) error) error {
	if v.isHole() {
		return visit(v, p)
	}
	for _, field := range v.fields {
		if err := field.eachHole(unsafe.Add(p, field.offset), visit); err != nil {
			return err
		}
	}
	if v.elem == nil {
		return nil
	}
	container := v.valueAt(p)
	if container.Kind() == reflect.Pointer {
		if container.IsNil() {
			return nil
		}
		return v.elem.eachHole(container.UnsafePointer(), visit)
	}
	for i := range container.Len() {
		if err := v.elem.eachHole(container.Index(i).Addr().UnsafePointer(), visit); err != nil {
			return err
		}
	}
	return nil
}

// itemWriter writes a value as a CBOR sequence: its item, then those of its holes.
type itemWriter struct {
	data []byte
	open map[openHole]struct{}
	// zoned is whether a marshaler has written a time that needs a zone list.
	zoned bool
}

type openHole struct {
	view *view
	at   unsafe.Pointer
}

// cycleSearchDepth is where the search for a cycle starts: late enough to cost
// most values nothing, and before a cycle has been written out many times.
const cycleSearchDepth = 16

func (w *itemWriter) write(v *view, p unsafe.Pointer, depth int) error {
	if err := w.writeItem(v.standInAt(p)); err != nil || !v.hasHoles() {
		return err
	}
	return v.eachHole(p, func(hole *view, p unsafe.Pointer) error { return w.writeHole(hole, p, depth+1) })
}

func (w *itemWriter) writeItem(value any) error {
	item, err := cborEncoder.Marshal(value)
	if w.data == nil {
		w.data = item
	} else {
		w.data = append(w.data, item...)
	}
	return err
}

// writeMarshaled handles the holes that have no holes of their own.
func (w *itemWriter) writeMarshaled(hole *view, value reflect.Value) error {
	if hole.check != nil {
		zoned, err := hole.check(value)
		if w.zoned = w.zoned || zoned; err != nil || hole.blob == nil {
			return err
		}
	}
	data, err := hole.blob.encode(value)
	if err != nil {
		return err
	}
	return w.writeItem(data)
}

func (w *itemWriter) writeHole(hole *view, p unsafe.Pointer, depth int) error {
	if hole.check != nil || hole.blob != nil {
		return w.writeMarshaled(hole, hole.valueAt(p))
	}
	if depth > cycleSearchDepth {
		id := openHole{hole, p}
		if hole.entries != nil {
			id.at = hole.valueAt(p).UnsafePointer()
		}
		if _, cyclic := w.open[id]; cyclic || depth > maxDepth {
			return tooDeep(maxDepth)
		}
		if w.open == nil {
			w.open = map[openHole]struct{}{}
		}
		w.open[id] = struct{}{}
		defer delete(w.open, id)
	}
	if hole.dynamic {
		return w.writeAny(hole, p, depth)
	}
	if hole.target != nil {
		return w.write(hole.target, p, depth)
	}
	pairs, err := hole.sortedPairs(hole.valueAt(p))
	if err != nil {
		return err
	}
	return w.write(hole.entries, pairs.Addr().UnsafePointer(), depth)
}

// sortedPairs lists a map in the order of its encoded keys, so that equal maps
// give equal bytes.
func (v *view) sortedPairs(m reflect.Value) (reflect.Value, error) {
	pairs := reflect.New(v.entries.typ).Elem()
	if m.IsNil() {
		return pairs, nil
	}
	type sortable struct {
		key  []byte
		pair reflect.Value
	}
	unsorted := reflect.MakeSlice(v.entries.typ, m.Len(), m.Len())
	order := make([]sortable, 0, m.Len())
	for it := m.MapRange(); it.Next(); {
		pair := unsorted.Index(len(order))
		pair.Field(0).SetIterKey(it)
		pair.Field(1).SetIterValue(it)
		key, err := cborEncoder.Marshal(v.key.standInAt(pair.Field(0).Addr().UnsafePointer()))
		if err != nil {
			return pairs, err
		}
		order = append(order, sortable{key, pair})
	}
	slices.SortFunc(order, func(a, b sortable) int { return bytes.Compare(a.key, b.key) })
	pairs.Set(reflect.MakeSlice(v.entries.typ, len(order), len(order)))
	for i, entry := range order {
		pairs.Index(i).Set(entry.pair)
	}
	return pairs, nil
}

// itemReader reads what itemWriter wrote.
type itemReader struct {
	rest []byte
}

func (r *itemReader) read(v *view, p unsafe.Pointer, depth int) error {
	if depth > maxDepth {
		return tooDeep(maxDepth)
	}
	if err := r.readItem(v.standInAt(p)); err != nil || !v.hasHoles() {
		return err
	}
	return v.eachHole(p, func(hole *view, p unsafe.Pointer) error { return r.readHole(hole, p, depth+1) })
}

func (r *itemReader) readItem(into any) (err error) {
	r.rest, err = cborDecoder.UnmarshalFirst(r.rest, into)
	return err
}

// lastBytes returns nil unless all that is left is one byte string.
func (r *itemReader) lastBytes() (data []byte) {
	if cborDecoder.Unmarshal(r.rest, &data) != nil {
		return nil
	}
	return data
}

func (r *itemReader) readHole(hole *view, p unsafe.Pointer, depth int) error {
	switch {
	case hole.blob != nil:
		var data []byte
		if err := r.readItem(&data); err != nil {
			return err
		}
		return hole.blob.decode(data, hole.valueAt(p))
	case hole.check != nil:
		return nil
	case hole.dynamic:
		return r.readAny(p, depth)
	case hole.target != nil:
		return r.read(hole.target, p, depth)
	}
	pairs := reflect.New(hole.entries.typ).Elem()
	if err := r.read(hole.entries, pairs.Addr().UnsafePointer(), depth); err != nil || pairs.IsNil() {
		return err
	}
	m := reflect.MakeMapWithSize(hole.typ, pairs.Len())
	for i := range pairs.Len() {
		m.SetMapIndex(pairs.Index(i).Field(0), pairs.Index(i).Field(1))
	}
	hole.valueAt(p).Set(m)
	return nil
}
