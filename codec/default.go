package codec

import (
	"reflect"
	"unsafe"
)

// Default returns the codec that a region uses when none is set. Strings and
// byte slices are stored as they are, and other types as CBOR with positional
// structs. Nil stays apart from empty, a time keeps its zone, and an any keeps
// its dynamic type if that is a basic one, or a slice or a map by string of
// such. Programs that import protocodec can store protobuf messages at any
// depth. A type that cannot be stored field by field is stored by its own
// marshaler, and Encode fails for a value that does not come back equal.
//
// A field tagged cache:"-" is left out. One tagged json:"-" needs either that
// tag or cache:"keep", or cache:"keepall" on a field that holds it.
//
// A type that could lose data is refused with [ErrUnsupportedType].
func Default[V any]() (Codec[V], error) {
	t := reflect.TypeFor[V]()
	switch {
	case t.Kind() == reflect.String:
		return stringCodec[V]{}, nil
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return bytesCodec[V]{}, nil
	}
	return newCBOR[V](t)
}

// newCBOR reads a V as a t, which must have the same layout.
func newCBOR[V any](t reflect.Type) (Codec[V], error) {
	if err := checkTags(t); err != nil {
		return nil, err
	}
	b := newViewBuilder()
	root, err := b.view(t, t.String())
	if err != nil {
		return nil, err
	}
	return &cborCodec[V]{newStructural[V](t, "cbor/1 "+b.wholeShape(root), b.delegated), root}, nil
}

type cborCodec[V any] struct {
	structural[V]
	root *view
}

func (c *cborCodec[V]) Encode(value V) (data []byte, err error) {
	defer finishEncode[V](&err)
	c.prepare(&value)
	var w itemWriter
	if err := w.write(c.root, unsafe.Pointer(&value), 0); err != nil {
		return nil, err
	}
	if w.zoned {
		zones, err := c.listZones(value)
		if err == nil {
			err = w.writeItem(zones)
		}
		if err != nil {
			return nil, err
		}
	}
	return w.data, nil
}

func (c *cborCodec[V]) Decode(data []byte) (_ V, err error) {
	defer finishDecode[V](&err)
	var value, zero V
	r := itemReader{data}
	if err := r.read(c.root, unsafe.Pointer(&value), 0); err != nil {
		return zero, err
	}
	var zones []byte
	if len(r.rest) > 0 {
		if zones = r.lastBytes(); zones == nil {
			return zero, errTrailingBytes
		}
	}
	if err := c.restore(&value, zones); err != nil {
		return zero, err
	}
	return value, nil
}
