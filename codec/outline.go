package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// outline describes the structure under a marshaler, which its format most
// likely follows. The private fields of opaque types and of other packages are
// left out, because they change with the release of a library or of Go.
type outline struct {
	home  string         // the package of the type with the marshaler
	named []reflect.Type // each is spelt out once, which ends recursion
}

func outlineOf(t reflect.Type) string { return (&outline{home: t.PkgPath()}).structure(t) }

func (o *outline) part(t reflect.Type) string {
	if isOpaque(t) || firstPair(t, cborMethods, binaryMethods, textMethods, jsonMethods) != nil {
		return "(" + fullName(t) + ")" + o.structure(t)
	}
	return o.structure(t)
}

func (o *outline) structure(t reflect.Type) string {
	if isOpaque(t) || isTrustedByName(t) {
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
			if !holdsNoData(field) && (field.IsExported() || field.Anonymous || field.PkgPath == o.home) {
				fields = append(fields, fmt.Sprintf("%s%q:%s", field.Name, field.Tag, o.part(field.Type)))
			}
		}
		return "{" + strings.Join(fields, ",") + "}"
	default:
		return t.Kind().String()
	}
}

func fullName(t reflect.Type) string {
	if t.Name() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}
