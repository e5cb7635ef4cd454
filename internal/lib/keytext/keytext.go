// Package keytext gives cache keys a stable, unambiguous text. The text decides
// where an entry is stored, so it must never change between releases.
package keytext

import (
	"bytes"
	"encoding"
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"time"
	"unsafe"
)

const (
	separator = ':'
	escape    = '\\'
)

// Buffers holds *[]byte, for texts that are needed only for a moment.
var Buffers = sync.Pool{New: func() any { return new([]byte) }}

// For returns a function that appends the text of a key to dst:
//
//   - an integer in decimal, a string as itself, a bool as true or false
//   - a time as RFC 3339 in UTC, so that equal instants are one key
//   - an [encoding.TextMarshaler] as its text, whatever its kind
//   - a byte array in lower-case hex
//   - a struct or another array as its parts, flattened and joined as by [Join]
//
// A MarshalText that is promoted from an embedded field speaks for that field
// only. The function fails only if a MarshalText does. For refuses a type with
// no stable text, naming the field.
func For[K comparable]() (func(dst []byte, key K) ([]byte, error), error) {
	t := reflect.TypeFor[K]()
	parts, err := partsOf(t, t.String(), 0)
	if err != nil {
		return nil, err
	}
	joined := formOf(t) == composite

	for _, p := range parts {
		if p.form == marshaled {
			return func(dst []byte, key K) ([]byte, error) {
				return appendMarshaled(dst, parts, joined, unsafe.Pointer(&key))
			}, nil
		}
	}
	// With no method to call, the key stays on the stack.
	if !joined {
		only := &parts[0]
		return func(dst []byte, key K) ([]byte, error) {
			return only.appendPlain(dst, unsafe.Pointer(&key)), nil
		}, nil
	}
	return func(dst []byte, key K) ([]byte, error) {
		for i := range parts {
			dst = separate(dst, i)
			dst = escapeFrom(parts[i].appendPlain(dst, unsafe.Pointer(&key)), len(dst))
		}
		return dst, nil
	}, nil
}

// Join returns the text of a struct key whose fields have the given texts: they
// are joined by a colon, and a backslash goes before each colon or backslash
// inside them.
func Join(parts ...string) string {
	var dst []byte
	for i, part := range parts {
		dst = separate(dst, i)
		dst = escapeFrom(append(dst, part...), len(dst))
	}
	return string(dst)
}

func appendMarshaled(dst []byte, parts []part, joined bool, key unsafe.Pointer) ([]byte, error) {
	for i := range parts {
		p := &parts[i]
		dst = separate(dst, i)
		start := len(dst)
		if p.form == marshaled {
			field := reflect.NewAt(p.typ, unsafe.Add(key, p.offset))
			marshaler, _ := reflect.TypeAssert[encoding.TextMarshaler](field)
			text, err := marshaler.MarshalText()
			if err != nil {
				return nil, fmt.Errorf("text of key %s: %w", p.path, err)
			}
			dst = append(dst, text...)
		} else {
			dst = p.appendPlain(dst, key)
		}
		if joined {
			dst = escapeFrom(dst, start)
		}
	}
	return dst, nil
}

func (p *part) appendPlain(dst []byte, key unsafe.Pointer) []byte {
	at := unsafe.Add(key, p.offset)
	switch p.form {
	case text:
		return append(dst, *(*string)(at)...)
	case signed:
		unused := 64 - 8*p.size
		return strconv.AppendInt(dst, int64(loadBits(at, p.size)<<unused)>>unused, 10)
	case unsigned:
		return strconv.AppendUint(dst, loadBits(at, p.size), 10)
	case boolean:
		return strconv.AppendBool(dst, *(*bool)(at))
	case instant:
		return (*time.Time)(at).UTC().AppendFormat(dst, time.RFC3339Nano)
	default:
		return hex.AppendEncode(dst, unsafe.Slice((*byte)(at), p.size))
	}
}

func loadBits(at unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(at))
	case 2:
		return uint64(*(*uint16)(at))
	case 4:
		return uint64(*(*uint32)(at))
	default:
		return *(*uint64)(at)
	}
}

func separate(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, separator)
}

// escapeFrom escapes dst[start:] in place.
func escapeFrom(dst []byte, start int) []byte {
	extra := bytes.Count(dst[start:], []byte{separator}) + bytes.Count(dst[start:], []byte{escape})
	last := len(dst) - 1
	for range extra {
		dst = append(dst, 0)
	}
	for i := last; extra > 0; i-- {
		c := dst[i]
		dst[i+extra] = c
		if c == separator || c == escape {
			extra--
			dst[i+extra] = escape
		}
	}
	return dst
}
