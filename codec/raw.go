package codec

import (
	"bytes"
	"unsafe"
)

// stringCodec stores a V whose underlying type is string.
type stringCodec[V any] struct{}

func (stringCodec[V]) Encode(value V) ([]byte, error) {
	text := *(*string)(unsafe.Pointer(&value))
	if text == "" {
		return []byte{}, nil
	}
	return unsafe.Slice(unsafe.StringData(text), len(text)), nil
}

func (stringCodec[V]) Decode(data []byte) (V, error) {
	text := string(data)
	return *(*V)(unsafe.Pointer(&text)), nil
}

// Adopt is Decode without the copy, for data that nothing will ever change.
func (stringCodec[V]) Adopt(data []byte) V {
	text := unsafe.String(unsafe.SliceData(data), len(data))
	return *(*V)(unsafe.Pointer(&text))
}

func (stringCodec[V]) Clone(value V) V { return value }
func (stringCodec[V]) Shape() string   { return "string" }

// bytesCodec stores a V that is a slice of bytes.
type bytesCodec[V any] struct{}

func (bytesCodec[V]) Encode(value V) ([]byte, error) {
	return *(*[]byte)(unsafe.Pointer(&value)), nil
}

func (bytesCodec[V]) Decode(data []byte) (V, error) { return copyBytesAs[V](data), nil }
func (bytesCodec[V]) Clone(value V) V               { return copyBytesAs[V](*(*[]byte)(unsafe.Pointer(&value))) }
func (bytesCodec[V]) Shape() string                 { return "bytes" }

func copyBytesAs[V any](data []byte) V {
	data = bytes.Clone(data)
	return *(*V)(unsafe.Pointer(&data))
}
