package codec

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// Default returns the codec that a region uses when none is set. Strings and
// byte slices are stored as they are, and other types as CBOR with positional
// structs. Struct tags are ignored: every field is stored, and nil stays apart
// from empty. A time keeps its instant and its offset, but not the name of its
// zone or its monotonic reading. A type that cannot be stored field by field is
// stored by its own binary or text marshaler; unless it keeps all of its data
// private, Encode then fails for a value that does not come back equal.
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
	root, shape, err := viewOf(t)
	if err != nil {
		return nil, err
	}
	return &cborCodec[V]{structural[V]{values.Cloner[V](), "cbor/1 " + shape}, root}, nil
}

type cborCodec[V any] struct {
	structural[V]
	root *view
}

func (c *cborCodec[V]) Encode(value V) (data []byte, err error) {
	defer finish[V]("encode", &err)
	var w itemWriter
	if err := w.write(c.root, unsafe.Pointer(&value), 0); err != nil {
		return nil, err
	}
	return w.data, nil
}

func (c *cborCodec[V]) Decode(data []byte) (_ V, err error) {
	defer finish[V]("decode", &err)
	var value, zero V
	r := itemReader{data}
	if err := r.read(c.root, unsafe.Pointer(&value), 0); err != nil {
		return zero, err
	}
	if len(r.rest) > 0 {
		return zero, fmt.Errorf("%d bytes follow the value", len(r.rest))
	}
	return value, nil
}
