package codec

import (
	"errors"
	"fmt"
	"math/big"
	"reflect"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// ErrUnsupportedType is wrapped by the error of a constructor whose codec could
// lose data of the type. The message names the field and the remedy.
var ErrUnsupportedType = errors.New("codec: unsupported type")

func refuse(path, problem, remedy string) error {
	return fmt.Errorf("%w: %s %s: %s, or write a Codec", ErrUnsupportedType, path, problem, remedy)
}

// refuseKind refuses a kind that no format stores.
func refuseKind(t reflect.Type, path string) error {
	if t.Kind() == reflect.Interface {
		return refuse(path, "is an interface, whose dynamic type is not stored",
			"use a concrete type (json.RawMessage holds free-form data in codec.Default)")
	}
	return refuse(path, "is a "+t.Kind().String()+", which cannot be stored", "leave it out of the cached type")
}

func refuseUnexported(path string) error {
	return refuse(path, "is unexported and would be lost", "export it, give its struct a marshaler and an unmarshaler")
}

// refuseKnown refuses the types that look storable and are not.
func refuseKnown(t reflect.Type, path string) error {
	switch {
	case values.Implements[interface{ ProtoMessage() }](t):
		return refuse(path, "is a protobuf message", "cache the message on its own with protocodec.New")
	case t == reflect.TypeFor[big.Float]():
		return refuse(path, "is a big.Float, whose text drops its precision", "use big.Rat or a decimal type")
	}
	return nil
}

// holdsNoData reports whether a field is only padding or a marker.
func holdsNoData(field reflect.StructField) bool {
	return field.Name == "_" || (!field.IsExported() && field.Type.Size() == 0)
}

// isHidden reports whether a field is out of a format's reach. The exported
// fields of an embedded struct are not, whatever the name of its type.
func isHidden(field reflect.StructField) bool {
	return !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct)
}

// checkMapKey refuses keys that would not be == to themselves once decoded.
func checkMapKey(t reflect.Type, path string) error {
	if values.ImmutableType(t) && !holdsTime(t) {
		return nil
	}
	return refuse(path, "holds a pointer or a time, so a decoded key would not equal the original",
		"key the map by a string or an integer, such as Unix time")
}

func holdsTime(t reflect.Type) bool {
	if t.Kind() == reflect.Array {
		return holdsTime(t.Elem())
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if holdsTime(field.Type) {
				return true
			}
		}
	}
	return values.IsTime(t)
}
