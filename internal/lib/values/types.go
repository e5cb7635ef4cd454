// Package values copies and measures values of any type, by plans that are
// compiled once per type.
package values

import (
	"bytes"
	"encoding"
	"encoding/json"
	"iter"
	"reflect"
	"time"
	"unsafe"
)

// Immutable reports whether V holds nothing that a caller could change through
// a copy of it. Strings, times and netip addresses count as immutable.
func Immutable[V any]() bool { return ImmutableType(reflect.TypeFor[V]()) }

// ImmutableType is [Immutable] for a type that is only known at run time.
func ImmutableType(t reflect.Type) bool {
	return allLeaves(t, func(leaf reflect.Type) bool {
		return isScalar(leaf) || leaf.Kind() == reflect.String || isInterned(leaf)
	})
}

// IsTime reports whether t is time.Time or a type defined as it.
func IsTime(t reflect.Type) bool {
	return t.ConvertibleTo(reflect.TypeFor[time.Time]())
}

// Implements reports whether t or a pointer to it has the methods of I.
func Implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// Promoted reports whether t seems to get marshal, the method of I, from an
// embedded field, in which case it ignores the other fields. Reflection does
// not say where a method is declared, so this compares what the two make of
// the zero value, and answers yes when in doubt.
func Promoted[I any](t reflect.Type, marshal func(I) ([]byte, error)) (promoted bool) {
	if t.Kind() != reflect.Struct || !Implements[I](t) {
		return false
	}
	defer func() {
		if recover() != nil {
			promoted = true
		}
	}()
	ofZero := func(t reflect.Type) []byte {
		marshaler, _ := reflect.TypeAssert[I](reflect.New(t))
		data, _ := marshal(marshaler)
		return data
	}
	for field := range t.Fields() {
		switch {
		case !field.Anonymous:
		case Implements[I](field.Type):
			if bytes.Equal(ofZero(t), ofZero(field.Type)) {
				return true
			}
		case field.Type.Implements(reflect.TypeFor[I]()): // A pointer or an interface, nil in the zero value.
			return true
		}
	}
	return false
}

// allLeaves reports whether ok holds for all that t stores inline.
func allLeaves(t reflect.Type, ok func(reflect.Type) bool) bool {
	all := true
	eachLeaf(t, leaf{}, func(l leaf) {
		if l.typ.Kind() == reflect.Array {
			all = all && allLeaves(l.typ.Elem(), ok)
		} else {
			all = all && ok(l.typ)
		}
	})
	return all
}

// leaf is a part of a value that takes up room and is not a struct to look into.
type leaf struct {
	typ        reflect.Type
	offset     uintptr
	private    bool // it lies under an unexported field or a marshaler, where no codec looks for cycles
	singletons *singletons
}

func eachLeaf(t reflect.Type, at leaf, visit func(leaf)) {
	at.private = at.private || marshals(t) || (t.Kind() == reflect.Pointer && marshals(t.Elem()))
	switch {
	case t.Size() == 0:
	case t.Kind() == reflect.Struct && !isInterned(t):
		for field := range t.Fields() {
			inner := leaf{offset: at.offset + field.Offset, private: at.private || !field.IsExported(), singletons: singletonsOf(t, field)}
			eachLeaf(field.Type, inner, visit)
		}
	default:
		at.typ = t
		visit(at)
	}
}

// marshals reports whether a codec may leave t to a method of its own.
func marshals(t reflect.Type) bool {
	return Implements[json.Marshaler](t) || Implements[encoding.TextMarshaler](t) ||
		Implements[encoding.BinaryMarshaler](t) || Implements[cborMarshaler](t)
}

func isScalar(t reflect.Type) bool {
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
}

func pointerFree(t reflect.Type) bool { return allLeaves(t, isScalar) }

// isInterned reports whether t refers to read-only memory that the whole
// process shares. Its address is its identity, so a copy would be wrong, and no
// single value is to blame for its size.
func isInterned(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer {
		return t.PkgPath() == "unique"
	}
	switch elem := t.Elem(); elem.PkgPath() {
	case "time":
		return elem.Name() == "Location"
	case "reflect":
		return elem.Name() == "rtype"
	case protobufRuntime:
		return elem.Name() == "MessageInfo"
	case "internal/abi", "google.golang.org/protobuf/internal/filedesc":
		return true
	}
	return false
}

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// valueAt returns a copy of the slice, map or interface of type t at p. Going
// through a copy lets the value that holds p stay on its caller's stack.
func valueAt[Layout any](t reflect.Type, p unsafe.Pointer) reflect.Value {
	held := *(*Layout)(p)
	return reflect.NewAt(t, unsafe.Pointer(&held)).Elem()
}

// interfaceHeader is the layout of every interface.
type interfaceHeader [2]unsafe.Pointer

// address identifies what a pointer, slice or map refers to.
type address struct {
	data unsafe.Pointer
	len  int
	typ  reflect.Type
}

// addressAt returns the address held by the pointer, slice or map at p.
func addressAt(t reflect.Type, p unsafe.Pointer) address {
	if t.Kind() == reflect.Slice {
		header := (*sliceHeader)(p)
		return address{header.data, header.len, t}
	}
	return address{data: *(*unsafe.Pointer)(p), typ: t}
}

// Addressable returns a pointer to a shallow copy of v.
func Addressable(v reflect.Value) reflect.Value {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p
}

// entries yields addressable shallow copies of a map's entries, each valid
// until the next.
func entries(m reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	return func(yield func(key, elem reflect.Value) bool) {
		if m.Len() == 0 {
			return
		}
		key, elem := reflect.New(m.Type().Key()).Elem(), reflect.New(m.Type().Elem()).Elem()
		for it := m.MapRange(); it.Next(); {
			key.SetIterKey(it)
			elem.SetIterValue(it)
			if !yield(key, elem) {
				return
			}
		}
	}
}
