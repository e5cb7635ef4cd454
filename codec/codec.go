// Package codec turns cached values into bytes and back.
package codec

// Codec stores and copies values of type V. Its methods must be safe for
// concurrent use.
type Codec[V any] interface {
	// Encode returns the bytes of value, or an error if Decode could not give
	// the same data back. The caller only reads the result. A nil result and
	// an empty one are kept apart on the way to Decode.
	Encode(value V) ([]byte, error)

	// Decode is the inverse of Encode. It must neither keep nor change data.
	Decode(data []byte) (V, error)

	// Clone returns a copy that shares no mutable memory with value, and equals
	// what Decode would make of its bytes. The caller of a miss gets it, so
	// that a miss and a hit look the same: the built-in codecs zero the fields
	// tagged cache:"-" and drop monotonic clock readings. It is only given
	// values that Encode accepted or Decode returned.
	Clone(value V) V

	// Shape names the format and the structure of V. Bytes written under one
	// shape are never given to a codec with another, so it must change
	// whenever old bytes would decode wrongly, and be equal in every process
	// otherwise. [ShapeOf] describes the structure.
	Shape() string
}
