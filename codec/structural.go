package codec

import (
	"reflect"
	"unsafe"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// structural is the half of a codec that follows from the structure of V.
type structural[V any] struct {
	clone func(V) V
	shape string

	// delegated is what the codec leaves to encoding/json or to a marshaler,
	// which would write an omitted field and drop a zone.
	delegated values.Resets
	rewrite   func(V, values.Retime) V
}

func newStructural[V any](t reflect.Type, shape string, delegated values.Resets) structural[V] {
	if !delegated.Any() {
		return structural[V]{clone: values.Cloner[V](t, nil), shape: shape, rewrite: values.Rewriter[V](t)}
	}
	return structural[V]{values.Cloner[V](t, localAsUTC), shape, delegated, values.Rewriter[V](t)}
}

func (s *structural[V]) Clone(value V) V { return s.clone(value) }
func (s *structural[V]) Shape() string   { return s.shape }

// Omit zeroes the fields tagged `cache:"-"`, also in a value that Encode refuses.
func (s *structural[V]) Omit(value V) V { return s.rewrite(value, nil) }

// prepare makes the value to write equal to its clone.
func (s *structural[V]) prepare(value *V) {
	if s.delegated.Any() {
		*value = s.rewrite(*value, localAsUTC)
	}
}

// restore completes a value that was read, with its zone list if it has one.
func (s *structural[V]) restore(value *V, zones []byte) error {
	switch {
	case zones != nil && s.delegated.Times:
		return s.restoreZones(value, zones)
	case zones != nil:
		return errTrailingBytes
	case s.delegated.Omitted: // An unmarshaler may have set such a field.
		*value = s.rewrite(*value, nil)
	}
	return nil
}

// nilPointer holds a nil pointer, for its type.
type nilPointer struct{ typed any }

func nilPointerTo(t reflect.Type) nilPointer {
	return nilPointer{reflect.Zero(reflect.PointerTo(t)).Interface()}
}

// at is reflect.NewAt(t, p).Interface(), without its search for the pointer type.
func (n nilPointer) at(p unsafe.Pointer) any {
	(*[2]unsafe.Pointer)(unsafe.Pointer(&n.typed))[1] = p
	return n.typed
}

// maxDepth bounds the nesting of values of recursive types, and so the stack.
const maxDepth = 10_000
