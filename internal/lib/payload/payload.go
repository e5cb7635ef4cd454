// Package payload frames the body of an envelope: one variant per shape of the
// value, each as shape (6 bytes), form (1 byte), length (uvarint) and data.
package payload

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/klauspost/compress/s2"
)

// MaxVariants is how many shapes one entry holds.
const MaxVariants = 4

const (
	shapeLen = 6

	formPlain      = 'p'
	formNil        = 'n'
	formCompressed = 's' // an S2 block
)

// Why a body gives no data.
var (
	ErrOtherShape = errors.New("no variant of this shape")
	ErrFraming    = errors.New("broken payload framing")
	ErrTooLarge   = errors.New("value is over the size limit")
)

// Format reads and writes the variant of one shape.
type Format struct {
	shape         string
	compressAbove int
	maxBytes      int
}

// NewFormat takes a codec's shape. A compressAbove of zero compresses nothing.
func NewFormat(shape string, compressAbove, maxBytes int) Format {
	sum := sha256.Sum256([]byte(shape))
	return Format{shape: string(sum[:shapeLen]), compressAbove: compressAbove, maxBytes: maxBytes}
}

// Fits reports whether data is within the size limit.
func (f *Format) Fits(data []byte) bool { return len(data) <= f.maxBytes }

// Append adds data to a body as this shape's variant.
func (f *Format) Append(body, data []byte) []byte {
	form := byte(formPlain)
	if data == nil {
		form = formNil
	} else if f.compressAbove > 0 && len(data) > f.compressAbove {
		if packed := s2.Encode(nil, data); len(packed) < len(data) {
			form, data = formCompressed, packed
		}
	}
	body = append(append(body, f.shape...), form)
	return append(binary.AppendUvarint(body, uint64(len(data))), data...)
}

// Find returns the data of this shape's variant. It may alias body, so it is read-only.
func (f *Format) Find(body string) ([]byte, error) {
	for body != "" {
		v, rest, err := Next(body)
		if err != nil {
			return nil, err
		}
		if v.Shape == f.shape {
			return v.Data(f.maxBytes)
		}
		body = rest
	}
	return nil, ErrOtherShape
}

// Kept returns the variants of a well-framed body that stay when one more is
// added: the newest ones.
func Kept(body string) string {
	var starts []string
	for ; body != ""; _, body, _ = Next(body) {
		starts = append(starts, body)
	}
	if len(starts) == 0 {
		return ""
	}
	return starts[max(0, len(starts)-(MaxVariants-1))]
}

// Variant is the value in one shape.
type Variant struct {
	Shape  string
	form   byte
	stored string
}

// Next splits the first variant off a body.
func Next(body string) (v Variant, rest string, err error) {
	const head = shapeLen + 1
	if len(body) <= head {
		return v, "", ErrFraming
	}
	length, n := binary.Uvarint(view(body[head:]))
	if n <= 0 || length > uint64(len(body)-head-n) {
		return v, "", ErrFraming
	}
	data := body[head+n:]
	return Variant{Shape: body[:shapeLen], form: body[shapeLen], stored: data[:length]}, data[length:], nil
}

// Data returns what the codec wrote, read-only. Compressed data may not grow past maxBytes.
func (v Variant) Data(maxBytes int) ([]byte, error) {
	switch v.form {
	case formNil:
		return nil, nil
	case formPlain:
		return view(v.stored), nil
	case formCompressed:
		if size, err := s2.DecodedLen(view(v.stored)); err == nil && size > maxBytes {
			return nil, fmt.Errorf("%w: %d bytes once decompressed", ErrTooLarge, size)
		}
		return s2.Decode(nil, view(v.stored))
	}
	return nil, ErrFraming
}

// view saves a copy of every value read. It is never nil.
func view(s string) []byte {
	if s == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(s), len(s))
}
