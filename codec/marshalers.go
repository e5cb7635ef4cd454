package codec

import (
	"encoding"
	"encoding/json"
	"net"
	"net/url"
	"reflect"
	"slices"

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

// shape checks that the methods can stand for all of t. Their format is
// unknown, so the name and the outline of the type identify it.
func (m *methodPair) shape(t reflect.Type, path string) (string, error) {
	marshal, unmarshal := "Marshal"+m.name, "Unmarshal"+m.name
	if !m.marshals(t) || !m.unmarshals(t) {
		return "", refuse(path, "has only one of "+marshal+" and "+unmarshal, "add the other")
	}
	if m.promoted(t) {
		first := t.Field(0)
		if t.NumField() > 1 || !m.unmarshals(first.Type) {
			return "", refuse(path, "gets "+marshal+" from an embedded field, which cannot stand for the whole struct",
				"give the embedded field a name")
		}
		if err := refuseKnown(first.Type, path+"."+first.Name); err != nil {
			return "", err
		}
	}
	return m.name + "(" + fullName(t) + ")" + outlineOf(t), nil
}

// trusted reports whether the marshaler of t is taken at its word, because only
// t knows which of its values are the same. Encode checks all others.
func trusted(t reflect.Type) bool {
	return (isOpaque(t) && !values.Flat(t)) || isTrustedByName(t)
}

// isOpaque reports whether t is a struct that keeps all of its data private.
func isOpaque(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.Size() > 0 &&
		!slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// isTrustedByName lists the standard types that show several forms of one value.
func isTrustedByName(t reflect.Type) bool {
	return t == reflect.TypeFor[url.URL]() || t == reflect.TypeFor[net.IP]()
}
