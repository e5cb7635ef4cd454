package keytext

import (
	"encoding"
	"fmt"
	"reflect"
	"time"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// form is the way in which a type is written.
type form uint8

const (
	unstable form = iota
	composite
	marshaled
	text
	signed
	unsigned
	boolean
	instant
	hexadecimal
)

// part is a piece of a key with a text of its own.
type part struct {
	form         form
	offset, size uintptr
	typ          reflect.Type
	path         string
}

func formOf(t reflect.Type) form {
	if t != reflect.TypeFor[time.Time]() && values.Implements[encoding.TextMarshaler](t) &&
		!values.Promoted(t, encoding.TextMarshaler.MarshalText) {
		return marshaled
	}
	return plainFormOf(t)
}

// plainFormOf is the form that t would have without a MarshalText.
func plainFormOf(t reflect.Type) form {
	switch t.Kind() {
	case reflect.String:
		return text
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return signed
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return unsigned
	case reflect.Bool:
		return boolean
	case reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return hexadecimal
		}
		return composite
	case reflect.Struct:
		if values.IsTime(t) {
			return instant
		}
		return composite
	default:
		return unstable
	}
}

// partsOf flattens the value of type t that lies at offset in a key.
func partsOf(t reflect.Type, path string, offset uintptr) ([]part, error) {
	form := formOf(t)
	if form == unstable {
		return nil, fmt.Errorf("key %s is of kind %s, which has no stable text: "+
			"use strings, integers, bools, byte arrays, non-pointer types with MarshalText, or a struct of those",
			path, t.Kind())
	}
	if form != composite {
		return []part{{form, offset, t.Size(), t, path}}, nil
	}

	var parts []part
	for _, member := range membersOf(t) {
		inner, err := partsOf(member.Type, path+member.Name, offset+member.Offset)
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
	return parts, nil
}

// membersOf lists what == compares in a struct or an array, named by selector.
func membersOf(t reflect.Type) []reflect.StructField {
	var members []reflect.StructField
	if t.Kind() == reflect.Array {
		for i := range t.Len() {
			members = append(members, reflect.StructField{
				Name: fmt.Sprintf("[%d]", i), Type: t.Elem(), Offset: uintptr(i) * t.Elem().Size(),
			})
		}
		return members
	}
	for field := range t.Fields() {
		if field.Name != "_" {
			field.Name = "." + field.Name
			members = append(members, field)
		}
	}
	return members
}
