package keytext

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// ByValue reports whether K can stand for its text in a map: == keys have the
// same text for good, and equal instants are not told apart by their zones.
func ByValue[K comparable]() bool {
	parts, _ := partsOf(reflect.TypeFor[K](), "", 0)
	return values.Immutable[K]() && !slices.ContainsFunc(parts, func(p part) bool { return p.form == instant })
}

// Detacher returns a function that copies a key so that it shares no memory with its
// caller. A part that holds pointers is rebuilt from its text, since only its type
// knows whether a pointer is data or an identity. Detacher fails if it cannot be.
func Detacher[K comparable]() (func(K) K, error) {
	t := reflect.TypeFor[K]()
	parts, err := partsOf(t, t.String(), 0)
	if err != nil {
		return nil, err
	}
	parts = slices.DeleteFunc(parts, func(p part) bool { return values.ImmutableType(p.typ) })
	for _, p := range parts {
		if !values.Implements[encoding.TextUnmarshaler](p.typ) {
			return nil, fmt.Errorf("key %s holds a pointer, so it cannot be copied: give it UnmarshalText, or use its text as the key", p.path)
		}
	}
	texts := stringsIn(t, 0)
	return func(key K) K {
		for _, offset := range texts {
			text := (*string)(unsafe.Add(unsafe.Pointer(&key), offset))
			*text = strings.Clone(*text)
		}
		if len(parts) > 0 {
			return rebuilt(key, parts)
		}
		return key
	}, nil
}

func stringsIn(t reflect.Type, offset uintptr) (offsets []uintptr) {
	switch t.Kind() {
	case reflect.String:
		return []uintptr{offset}
	case reflect.Struct, reflect.Array:
		for _, member := range membersOf(t) {
			offsets = append(offsets, stringsIn(member.Type, offset+member.Offset)...)
		}
	}
	return offsets
}

// rebuilt leaves a part as it is if its own methods fail.
func rebuilt[K comparable](key K, parts []part) K {
	for _, p := range parts {
		old, fresh := reflect.NewAt(p.typ, unsafe.Add(unsafe.Pointer(&key), p.offset)), reflect.New(p.typ)
		marshaler, _ := reflect.TypeAssert[encoding.TextMarshaler](old)
		unmarshaler, _ := reflect.TypeAssert[encoding.TextUnmarshaler](fresh)
		if text, err := marshaler.MarshalText(); err == nil && unmarshaler.UnmarshalText(slices.Clone(text)) == nil {
			old.Elem().Set(fresh.Elem())
		}
	}
	return key
}
