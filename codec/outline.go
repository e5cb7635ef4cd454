package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// ShapeOf describes the structure of V, for the Shape method of a custom codec.
// It changes with the name, the tag or the kind of any field, exported or not
// and at any depth, and with the name of a type that has a marshaler or no
// exported field. Put the name and the version of the format before it.
func ShapeOf[V any]() string {
	return withoutKeepTags((&outline{whole: true}).part(reflect.TypeFor[V]()))
}

// outline describes the structure under a marshaler, which its format most
// likely follows. Unless it is whole, it leaves out the private fields of opaque
// types and of other packages, which change with the release of a library or of Go.
type outline struct {
	whole bool
	home  string         // the package of the type with the marshaler
	named []reflect.Type // each is spelt out once, which ends recursion
}

func outlineOf(t reflect.Type) string      { return (&outline{home: t.PkgPath()}).root(t) }
func wholeOutlineOf(t reflect.Type) string { return (&outline{whole: true}).root(t) }

func (o *outline) root(t reflect.Type) string { return withoutKeepTags(o.nameAndStructure(t)) }

func (o *outline) nameAndStructure(t reflect.Type) string {
	return "(" + fullName(t) + ")" + o.structure(t)
}

func (o *outline) part(t reflect.Type) string {
	if isOpaque(t) || firstPair(t, cborMethods, binaryMethods, textMethods, jsonMethods) != nil {
		return o.nameAndStructure(t)
	}
	return o.structure(t)
}

// skips reports whether the name of t says enough.
func (o *outline) skips(t reflect.Type) bool {
	if t == urlType || t == ipType {
		return true
	}
	return isOpaque(t) && (!o.whole || values.IsTime(t) || exactMarshalers[fullName(t)] != nil)
}

func (o *outline) shows(t reflect.Type, field reflect.StructField) bool {
	return !holdsNoData(field) &&
		(field.IsExported() || field.Anonymous || field.PkgPath == o.home || (o.whole && !isMessageState(t, field)))
}

// isMessageState reports whether field is the protobuf runtime's, which leads to all of its types.
func isMessageState(t reflect.Type, field reflect.StructField) bool {
	return values.IsMessage(t) && strings.HasPrefix(field.Type.PkgPath(), "google.golang.org/protobuf/internal/")
}

func (o *outline) structure(t reflect.Type) string {
	if o.skips(t) {
		return ""
	}
	if t.Name() != "" && scalarStandIns[t.Kind()] == nil && t.Kind() != reflect.Interface {
		if i := slices.Index(o.named, t); i >= 0 {
			return fmt.Sprintf("^%d", i)
		}
		o.named = append(o.named, t)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + o.part(t.Elem())
	case reflect.Slice:
		return "[]" + o.part(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), o.part(t.Elem()))
	case reflect.Map:
		return "map[" + o.part(t.Key()) + "]" + o.part(t.Elem())
	case reflect.Struct:
		var fields []string
		for field := range t.Fields() {
			if o.shows(t, field) {
				fields = append(fields, fmt.Sprintf("%s%q:%s", field.Name, field.Tag, o.part(field.Type)))
			}
		}
		return "{" + strings.Join(fields, ",") + "}"
	default:
		return t.Kind().String()
	}
}

// isOpaque reports whether t is a struct that keeps all of its data private.
func isOpaque(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.Size() > 0 &&
		!slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

func fullName(t reflect.Type) string {
	if t.Name() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}
