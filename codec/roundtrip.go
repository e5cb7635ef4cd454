package codec

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// roundTrip returns a check that a value comes back from a format with all of
// its data. Its error names the first field that does not, but no data.
func roundTrip(path, remedy string, marshal func(any) ([]byte, error), unmarshal func([]byte, any) error) func(reflect.Value) error {
	return func(v reflect.Value) error {
		original, back := values.Addressable(v), reflect.New(v.Type())
		data, err := marshal(original.Interface())
		if err != nil {
			return err
		}
		var where string
		if err = unmarshal(data, back.Interface()); err == nil {
			var differs bool
			if where, differs = (comparison{}).difference(original.Elem(), back.Elem()); !differs {
				return nil
			}
		}
		return &ValueError{path + where, fmt.Sprintf("does not come back equal from the marshaler of %s: %s", v.Type(), remedy), err}
	}
}

// comparison is reflect.DeepEqual, but for NaN, times and trusted types, whose
// fields may differ for the same data. It holds the references already followed.
type comparison map[referencePair]bool

type referencePair struct {
	a, b unsafe.Pointer
	len  int
	typ  reflect.Type
}

// difference takes addressable values of one type.
func (c comparison) difference(a, b reflect.Value) (where string, differs bool) {
	t := a.Type()
	// Going through the address gives access to unexported fields.
	a, b = reflect.NewAt(t, a.Addr().UnsafePointer()).Elem(), reflect.NewAt(t, b.Addr().UnsafePointer()).Elem()
	if values.IsTime(t) {
		return "", !(*time.Time)(a.Addr().UnsafePointer()).Equal(*(*time.Time)(b.Addr().UnsafePointer()))
	}
	if same, ok := sameWhenMarshaled(a, b); ok {
		return "", !same
	}
	switch t.Kind() {
	case reflect.Float32, reflect.Float64:
		return "", a.Float() != b.Float() && (!math.IsNaN(a.Float()) || !math.IsNaN(b.Float()))
	case reflect.Func:
		return "", a.Pointer() != b.Pointer()
	case reflect.Struct:
		for i := range t.NumField() {
			if where, differs := c.difference(a.Field(i), b.Field(i)); differs {
				return "." + t.Field(i).Name + where, true
			}
		}
		return "", false
	case reflect.Array:
		return c.inElements(a, b)
	case reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map:
		if a.IsNil() || b.IsNil() {
			return "", a.IsNil() != b.IsNil()
		}
		return c.inTargets(a, b)
	default:
		return "", !a.Equal(b)
	}
}

func (c comparison) inTargets(a, b reflect.Value) (where string, differs bool) {
	if a.Kind() == reflect.Interface {
		return c.inCopies(a.Elem(), b.Elem())
	}
	pair := referencePair{a: a.UnsafePointer(), b: b.UnsafePointer(), typ: a.Type()}
	if a.Kind() != reflect.Pointer {
		if pair.len = a.Len(); pair.len != b.Len() {
			return "", true
		}
	}
	if pair.a == pair.b || c[pair] {
		return "", false
	}
	c[pair] = true
	switch a.Kind() {
	case reflect.Pointer:
		return c.difference(a.Elem(), b.Elem())
	case reflect.Slice:
		return c.inElements(a, b)
	default:
		for key, elem := range a.Seq2() {
			if where, differs := c.inCopies(elem, b.MapIndex(key)); differs {
				return "[]" + where, true
			}
		}
		return "", false
	}
}

func (c comparison) inElements(a, b reflect.Value) (where string, differs bool) {
	if a.Type().Elem().Kind() == reflect.Uint8 {
		return "", !bytes.Equal(a.Bytes(), b.Bytes())
	}
	for i := range a.Len() {
		if where, differs := c.difference(a.Index(i), b.Index(i)); differs {
			return "[]" + where, true
		}
	}
	return "", false
}

// inCopies compares values that have no address. The second may be missing or of another type.
func (c comparison) inCopies(a, b reflect.Value) (where string, differs bool) {
	if !b.IsValid() || a.Type() != b.Type() {
		return "", true
	}
	return c.difference(values.Addressable(a).Elem(), values.Addressable(b).Elem())
}

// sameWhenMarshaled compares values of a trusted type by what they write. Text
// comes first, as the least likely to tell two forms of one value apart.
func sameWhenMarshaled(a, b reflect.Value) (same, ok bool) {
	methods := firstPair(a.Type(), textMethods, jsonMethods, binaryMethods, cborMethods)
	if methods == nil || !methods.marshals(a.Type()) || !trusted(a.Type()) {
		return false, false
	}
	first, errA := methods.marshal(a.Addr())
	second, errB := methods.marshal(b.Addr())
	return bytes.Equal(first, second), errA == nil && errB == nil
}
