package codec

import (
	"encoding"
	"encoding/json"
	"reflect"

	"github.com/fxamacker/cbor/v2"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// methodPair is a way for a type to store itself, such as MarshalText with
// UnmarshalText.
type methodPair struct {
	name                           string
	marshals, unmarshals, promoted func(reflect.Type) bool
	marshaler                      reflect.Type
	marshal                        func(pointer reflect.Value) ([]byte, error)
}

var (
	cborMethods   = pairOf[cbor.Unmarshaler]("CBOR", cbor.Marshaler.MarshalCBOR)
	binaryMethods = pairOf[encoding.BinaryUnmarshaler]("Binary", encoding.BinaryMarshaler.MarshalBinary)
	textMethods   = pairOf[encoding.TextUnmarshaler]("Text", encoding.TextMarshaler.MarshalText)
	jsonMethods   = pairOf[json.Unmarshaler]("JSON", json.Marshaler.MarshalJSON)
)

func pairOf[U, M any](name string, marshal func(M) ([]byte, error)) *methodPair {
	return &methodPair{
		name:       name,
		marshals:   values.Implements[M],
		unmarshals: values.Implements[U],
		promoted:   func(t reflect.Type) bool { return values.Promoted(t, marshal) },
		marshaler:  reflect.TypeFor[M](),
		marshal: func(pointer reflect.Value) ([]byte, error) {
			marshaler, _ := reflect.TypeAssert[M](pointer)
			return marshal(marshaler)
		},
	}
}

// firstPair returns the first pair of which t has either method, or nil.
func firstPair(t reflect.Type, pairs ...*methodPair) *methodPair {
	for _, pair := range pairs {
		if pair.marshals(t) || pair.unmarshals(t) {
			return pair
		}
	}
	return nil
}

// shape stands for the format of the methods, which is unknown, with the name
// and the outline of the type.
func (m *methodPair) shape(t reflect.Type, path string) (string, error) {
	if err := m.usable(t, path); err != nil {
		return "", err
	}
	return m.name + outlineOf(t), nil
}

// usable checks that the methods can stand for all of t.
func (m *methodPair) usable(t reflect.Type, path string) error {
	marshal, unmarshal := "Marshal"+m.name, "Unmarshal"+m.name
	if !m.marshals(t) || !m.unmarshals(t) {
		return refuse(path, "has only one of "+marshal+" and "+unmarshal, "add the other")
	}
	if !m.promoted(t) {
		return nil
	}
	first := t.Field(0)
	if t.NumField() > 1 || !m.unmarshals(first.Type) {
		return refuse(path, "gets "+marshal+" from an embedded field, which cannot stand for the whole struct",
			"give the embedded field a name")
	}
	return refuseKnown(first.Type, path+"."+first.Name)
}
