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

// roundTripCheck fails for a value that does not come back from a format with
// all of its data. Its error names the first field that does not, but no data.
// zoned is whether its times need a zone list to do so in every process.
type roundTripCheck func(reflect.Value) (zoned bool, err error)

func roundTrip(path, remedy string, marshal func(any) ([]byte, error), unmarshal func([]byte, any) error) roundTripCheck {
	return func(v reflect.Value) (bool, error) {
		original, back := values.Addressable(v), reflect.New(v.Type())
		data, err := marshal(original.Interface())
		if err == nil {
			err = unmarshal(data, back.Interface())
		}
		var where string
		if err == nil {
			var c comparison
			var differs bool
			if where, differs = c.difference(original.Elem(), back.Elem()); !differs {
				return c.zoned, nil
			}
		}
		return false, &ValueError{path + where, fmt.Sprintf("does not come back equal when %s is marshaled: %s", v.Type(), remedy), err}
	}
}

// comparison is reflect.DeepEqual, but for omitted fields, NaN, negative zero,
// times and the types that [sameValue] knows.
type comparison struct {
	followed map[referencePair]bool
	zoned    bool
}

type referencePair struct {
	a, b unsafe.Pointer
	len  int
	typ  reflect.Type
}

// difference takes addressable values of one type.
func (c *comparison) difference(a, b reflect.Value) (where string, differs bool) {
	t := a.Type()
	// Going through the address gives access to unexported fields.
	a, b = reflect.NewAt(t, a.Addr().UnsafePointer()).Elem(), reflect.NewAt(t, b.Addr().UnsafePointer()).Elem()
	if values.IsTime(t) {
		first, second := *(*time.Time)(a.Addr().UnsafePointer()), *(*time.Time)(b.Addr().UnsafePointer())
		c.zoned = c.zoned || !impliesZone(first) || !impliesZone(second)
		return "", !first.Equal(second) || offsetOf(first) != offsetOf(second)
	}
	if same, known := sameValue(a, b); known {
		return "", !same
	}
	switch t.Kind() {
	case reflect.Float32, reflect.Float64:
		return "", !sameFloat(a.Float(), b.Float())
	case reflect.Complex64, reflect.Complex128:
		return "", !sameFloat(real(a.Complex()), real(b.Complex())) || !sameFloat(imag(a.Complex()), imag(b.Complex()))
	case reflect.Func:
		return "", a.Pointer() != b.Pointer()
	case reflect.Struct:
		for field := range t.Fields() {
			if values.Omitted(field) {
				continue
			}
			if where, differs := c.difference(a.FieldByIndex(field.Index), b.FieldByIndex(field.Index)); differs {
				return "." + field.Name + where, true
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

func (c *comparison) inTargets(a, b reflect.Value) (where string, differs bool) {
	if a.Kind() == reflect.Interface {
		return c.inCopies(a.Elem(), b.Elem())
	}
	pair := referencePair{a: a.UnsafePointer(), b: b.UnsafePointer(), typ: a.Type()}
	if a.Kind() != reflect.Pointer {
		if pair.len = a.Len(); pair.len != b.Len() {
			return "", true
		}
	}
	if pair.a == pair.b || c.followed[pair] {
		return "", false
	}
	if c.followed == nil {
		c.followed = map[referencePair]bool{}
	}
	c.followed[pair] = true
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

func (c *comparison) inElements(a, b reflect.Value) (where string, differs bool) {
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
func (c *comparison) inCopies(a, b reflect.Value) (where string, differs bool) {
	if !b.IsValid() || a.Type() != b.Type() {
		return "", true
	}
	return c.difference(values.Addressable(a).Elem(), values.Addressable(b).Elem())
}

func sameFloat(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || (math.IsNaN(a) && math.IsNaN(b))
}
