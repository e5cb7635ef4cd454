package codec

import (
	"encoding/json"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// JSON returns a codec on encoding/json, for entries that people read. It
// honours json tags and marshalers, and is slower and stricter than [Default].
//
// A type that could lose data, such as one with a field tagged "-" or with
// omitempty on a slice, is refused with [ErrUnsupportedType]. Encode fails for
// a value that JSON would change, such as a string that is not UTF-8.
func JSON[V any]() (Codec[V], error) {
	root, shape, err := jsonSchemaOf(reflect.TypeFor[V]())
	if err != nil {
		return nil, err
	}
	return &jsonCodec[V]{structural[V]{values.Cloner[V](), "json/1 " + shape}, root}, nil
}

type jsonCodec[V any] struct {
	structural[V]
	check jsonCheck
}

func (c *jsonCodec[V]) Encode(value V) (data []byte, err error) {
	defer finish[V]("encode", &err)
	if err := c.check(reflect.ValueOf(&value).Elem(), 0); err != nil {
		return nil, err
	}
	return json.Marshal(&value)
}

func (c *jsonCodec[V]) Decode(data []byte) (_ V, err error) {
	defer finish[V]("decode", &err)
	var value, zero V
	if err := json.Unmarshal(data, &value); err != nil {
		return zero, err
	}
	return value, nil
}

// jsonCheck fails for a value that encoding/json would change without an error.
type jsonCheck func(v reflect.Value, depth int) error

func checkNothing(reflect.Value, int) error { return nil }

func changedByJSON(path, problem string) error {
	return &ValueError{Path: path, Problem: problem + ", which JSON would change: " + useDefault}
}

func checkString(path string) jsonCheck {
	return func(v reflect.Value, _ int) error {
		if !utf8.ValidString(v.String()) {
			return changedByJSON(path, "is not valid UTF-8")
		}
		return nil
	}
}

func checkTime(path string) jsonCheck {
	return func(v reflect.Value, _ int) error {
		t, _ := reflect.TypeAssert[time.Time](v)
		if _, offset := t.Zone(); offset%60 != 0 {
			return changedByJSON(path, "has a zone offset with seconds")
		}
		return nil
	}
}

func checkRoundTrip(path string) jsonCheck {
	check := roundTrip(path, "mend the marshaler, or "+useDefault, json.Marshal, json.Unmarshal)
	return func(v reflect.Value, _ int) error { return check(v) }
}

func checkPointer(path string, t reflect.Type, elem jsonCheck) jsonCheck {
	kind := t.Elem().Kind()
	nilable := kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map
	marshals := t.Elem() != reflect.TypeFor[time.Time]() && jsonMethods.marshals(t.Elem())
	return func(v reflect.Value, depth int) error {
		if v.IsNil() {
			return nil
		}
		null := nilable && v.Elem().IsNil()
		if marshals {
			data, _ := json.Marshal(values.Addressable(v.Elem()).Interface()) // An error comes up again in Encode.
			null = string(data) == "null"
		}
		if null {
			return changedByJSON(path, "points to a null value")
		}
		return elem(v.Elem(), depth+1)
	}
}

func checkElements(elem jsonCheck) jsonCheck {
	return func(v reflect.Value, depth int) error {
		for i := range v.Len() {
			if err := elem(v.Index(i), depth+1); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkEntries(key, elem jsonCheck) jsonCheck {
	return func(v reflect.Value, depth int) error {
		for it := v.MapRange(); it.Next(); {
			if err := key(it.Key(), depth+1); err != nil {
				return err
			}
			if err := elem(it.Value(), depth+1); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkFields(fields []jsonField) jsonCheck {
	return func(v reflect.Value, depth int) error {
		for _, field := range fields {
			value := v.FieldByIndex(field.index)
			if field.omitted && value.IsZero() {
				continue
			}
			if err := field.check(value, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
}
