package values

import (
	"encoding"
	"encoding/json"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	// maxSingletons bounds the objects that one field keeps alive. Further ones are asked about on every copy.
	maxSingletons = 4096
	// After this many ordinary objects and no singleton, a field is taken for ordinary, which spares its copies the question.
	ordinaryAfter = 100
)

// singletons finds the objects that a private pointer must keep pointing to: those
// that its struct's unmarshaler gives out, as an enum or a currency table does. A
// copy of one would not be == to the original, or to what a decoded value holds.
type singletons struct {
	owner           reflect.Type
	offset          uintptr // of the pointer in owner
	known           sync.Map
	found, ordinary atomic.Int32
}

// singletonsOf returns nil for a field that cannot have any.
func singletonsOf(owner reflect.Type, field reflect.StructField) *singletons {
	if field.IsExported() || field.Type.Kind() != reflect.Pointer || !marshals(owner) {
		return nil
	}
	return &singletons{owner: owner, offset: field.Offset}
}

func (s *singletons) has(object unsafe.Pointer) bool {
	if s.found.Load() == 0 && s.ordinary.Load() >= ordinaryAfter {
		return false
	}
	if _, ok := s.known.Load(object); ok {
		return true
	}
	if !s.comesBack(object) {
		s.ordinary.Store(min(s.ordinary.Load()+1, ordinaryAfter))
		return false
	}
	if s.found.Load() < maxSingletons {
		s.found.Add(1)
		s.known.Store(object, true)
	}
	return true
}

// comesBack passes an owner that holds only the object through its own methods.
func (s *singletons) comesBack(object unsafe.Pointer) (same bool) {
	defer func() { _ = recover() }()
	sent, back := reflect.New(s.owner), reflect.New(s.owner)
	*(*unsafe.Pointer)(unsafe.Add(sent.UnsafePointer(), s.offset)) = object
	_ = relay(sent, back, encoding.TextMarshaler.MarshalText, encoding.TextUnmarshaler.UnmarshalText) ||
		relay(sent, back, encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary) ||
		relay(sent, back, json.Marshaler.MarshalJSON, json.Unmarshaler.UnmarshalJSON) ||
		relay(sent, back, cborMarshaler.MarshalCBOR, cborUnmarshaler.UnmarshalCBOR)
	return *(*unsafe.Pointer)(unsafe.Add(back.UnsafePointer(), s.offset)) == object
}

type (
	cborMarshaler   interface{ MarshalCBOR() ([]byte, error) }
	cborUnmarshaler interface{ UnmarshalCBOR([]byte) error }
)

// relay reports whether the type has both methods, and they worked.
func relay[M, U any](from, to reflect.Value, marshal func(M) ([]byte, error), unmarshal func(U, []byte) error) bool {
	marshaler, marshals := reflect.TypeAssert[M](from)
	unmarshaler, unmarshals := reflect.TypeAssert[U](to)
	if !marshals || !unmarshals {
		return false
	}
	data, err := marshal(marshaler)
	return err == nil && unmarshal(unmarshaler, data) == nil
}
