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

const (
	leaveOut         = `tag it cache:"-" to leave it out`
	useDefault       = "use codec.Default"
	importProtocodec = `import _ "github.com/fencecache/fencecache/codec/protocodec"`
)

func refuse(path, problem, remedy string) error {
	return fmt.Errorf("%w: %s %s: %s, or write a Codec", ErrUnsupportedType, path, problem, remedy)
}

// refuseKind refuses a kind that no format stores.
func refuseKind(t reflect.Type, path string) error {
	if t.Kind() == reflect.Interface {
		return refuse(path, "is an interface with methods, whose dynamic type is not stored", "use a concrete type, "+leaveOut)
	}
	return refuse(path, "is a "+t.Kind().String()+", which cannot be stored", leaveOut)
}

func refuseUnexported(path string) error {
	return refuse(path, "is unexported and would be lost", "export it, give its struct a marshaler and an unmarshaler, "+leaveOut)
}

// refuseKnown refuses the types that look storable and are not.
func refuseKnown(t reflect.Type, path string) error {
	switch {
	case values.IsMessage(t):
		return refuse(path, "is a protobuf message", "hold it by a pointer, "+useDefault+" and "+importProtocodec)
	case isForeignMessage(t):
		return refuse(path, "is a protobuf message that is dynamic, or from an old generator", "generate it with a current protoc-gen-go")
	case t == reflect.TypeFor[big.Float]():
		return refuse(path, "is a big.Float, whose text drops its precision", "use big.Rat or a decimal type")
	}
	return nil
}

// isForeignMessage reports whether t has a ProtoMessage method of its own,
// without being a message that the codecs can store.
func isForeignMessage(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || values.IsMessage(t) || !values.Implements[values.Message](t) {
		return false
	}
	for field := range t.Fields() {
		if field.Anonymous && (values.Implements[values.Message](field.Type) || field.Type.Implements(reflect.TypeFor[values.Message]())) {
			return false
		}
	}
	return true
}

// holdsNoData reports whether a field is only padding or a marker.
func holdsNoData(field reflect.StructField) bool {
	return field.Name == "_" || (!field.IsExported() && field.Type.Size() == 0)
}

// isPrivate reports whether a field is out of a format's reach. The exported
// fields of an embedded struct are not, whatever the name of its type.
func isPrivate(field reflect.StructField) bool {
	return !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct)
}

// checkMapKey refuses keys that would not be == to themselves once decoded.
func checkMapKey(t reflect.Type, path string) error {
	if values.ImmutableType(t) && !values.ResetsOf(t).Times {
		return nil
	}
	return refuse(path, "holds a pointer or a time, so a decoded key would not equal the original",
		"key the map by a string or an integer, such as Unix time")
}
