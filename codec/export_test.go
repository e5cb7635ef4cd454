package codec

import (
	"reflect"
	"unsafe"
)

// DefaultFor and JSONFor give codecs for pointers to a type that is made at run time.

func DefaultFor(t reflect.Type) (Codec[unsafe.Pointer], error) {
	return newCBOR[unsafe.Pointer](reflect.PointerTo(t))
}

func JSONFor(t reflect.Type) (Codec[unsafe.Pointer], error) {
	return newJSON[unsafe.Pointer](reflect.PointerTo(t))
}
