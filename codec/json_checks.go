package codec

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// jsonCheck fails for a value that encoding/json would change without an error.
type jsonCheck func(v reflect.Value, at jsonWalk) error

type jsonWalk struct {
	depth int
	zoned *bool // set once a time needs a zone list
}

func (w jsonWalk) deeper() jsonWalk { return jsonWalk{w.depth + 1, w.zoned} }

func checkNothing(reflect.Value, jsonWalk) error { return nil }

func changedByJSON(path, problem string) error {
	return &ValueError{Path: path, Problem: problem + ", which JSON would change: " + useDefault}
}

func checkString(path string) jsonCheck {
	return func(v reflect.Value, _ jsonWalk) error {
		if !utf8.ValidString(v.String()) {
			return changedByJSON(path, "is not valid UTF-8")
		}
		return nil
	}
}

func checkTime(path string) jsonCheck {
	return func(v reflect.Value, at jsonWalk) error {
		t, _ := reflect.TypeAssert[time.Time](v)
		if impliesZone(t) {
			return nil
		}
		if offsetOf(t)%60 != 0 {
			return changedByJSON(path, "has a zone offset with seconds")
		}
		*at.zoned = true
		return nil
	}
}

func checkRoundTrip(path, remedy string) jsonCheck {
	check := roundTrip(path, remedy, json.Marshal, json.Unmarshal)
	return func(v reflect.Value, at jsonWalk) error {
		zoned, err := check(v)
		*at.zoned = *at.zoned || zoned
		return err
	}
}

// checkOmittable is the check of a field that JSON leaves out when it seems to
// be zero, as a negative zero and the zero instant in any zone do.
func checkOmittable(path string, t reflect.Type, check jsonCheck) jsonCheck {
	isTime := t == reflect.TypeFor[time.Time]()
	return func(v reflect.Value, at jsonWalk) error {
		if isTime {
			if t, _ := reflect.TypeAssert[time.Time](v); t.IsZero() && t.Location() != time.UTC {
				return changedByJSON(path, "is omitted as zero, but has a zone")
			}
		}
		if !v.IsZero() {
			return check(v, at)
		}
		if holdsNegativeZero(v) {
			return changedByJSON(path, "is omitted as zero, but holds a negative zero")
		}
		return nil
	}
}

func holdsNegativeZero(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return math.Signbit(v.Float())
	case reflect.Struct:
		for _, field := range v.Fields() {
			if holdsNegativeZero(field) {
				return true
			}
		}
	case reflect.Array:
		for i := range v.Len() {
			if holdsNegativeZero(v.Index(i)) {
				return true
			}
		}
	default:
	}
	return false
}

func checkPointer(path string, t reflect.Type, elem jsonCheck) jsonCheck {
	kind := t.Elem().Kind()
	nilable := kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map || kind == reflect.Interface
	marshals := t.Elem() != reflect.TypeFor[time.Time]() && jsonMethods.marshals(t.Elem())
	return func(v reflect.Value, at jsonWalk) error {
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
		return elem(v.Elem(), at.deeper())
	}
}

func checkElements(elem jsonCheck) jsonCheck {
	return func(v reflect.Value, at jsonWalk) error {
		for i := range v.Len() {
			if err := elem(v.Index(i), at.deeper()); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkEntries(key, elem jsonCheck) jsonCheck {
	return func(v reflect.Value, at jsonWalk) error {
		for it := v.MapRange(); it.Next(); {
			if err := key(it.Key(), at.deeper()); err != nil {
				return err
			}
			if err := elem(it.Value(), at.deeper()); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkFields(fields []jsonField) jsonCheck {
	fields = slices.DeleteFunc(fields, func(field jsonField) bool { return field.alwaysKept })
	return func(v reflect.Value, at jsonWalk) error {
		for _, field := range fields {
			if err := field.check(v.FieldByIndex(field.index), at.deeper()); err != nil {
				return err
			}
		}
		return nil
	}
}
