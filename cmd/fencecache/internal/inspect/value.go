package inspect

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"

	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/internal/lib/payload"
)

// maxValueBytes is the most that a region can store.
const maxValueBytes = 64 << 20

// Value is a stored value in one shape. During a deploy that changes its type, an entry has several.
type Value struct {
	// Shape is a hash of the type.
	Shape string `json:"shape"`
	// Format is text, json, cbor (diagnostic notation), hex, nil, ambiguous or unreadable.
	Format string `json:"format"`
	// Bytes is its size without compression.
	Bytes int `json:"bytes"`
	// Text is safe to print on a terminal.
	Text string `json:"text"`
}

var stringShape, bytesShape = shapeOf[string](), shapeOf[[]byte]()

// diagnose takes data for a sequence of items only if it starts with an array,
// as those of the default codec do: much else would pass for a row of small integers.
func diagnose(data []byte) (string, error) {
	const majorType, array = 0xe0, 0x80
	mode, err := cbor.DiagOptions{
		CBORSequence: len(data) > 0 && data[0]&majorType == array, ByteStringText: true,
		MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DiagMode()
	if err != nil {
		return "", err
	}
	return mode.Diagnose(data)
}

func shapeOf[V string | []byte]() string {
	c, _ := codec.Default[V]()
	format := payload.NewFormat(c.Shape(), 0, 0)
	variant, _, _ := payload.Next(string(format.Append(nil, nil)))
	return variant.Shape
}

// Values renders what the entry holds, whatever its state.
func (e *Entry) Values() (values []Value) {
	for body := e.body; body != ""; {
		variant, rest, err := payload.Next(body)
		var data []byte
		if err == nil {
			data, err = variant.Data(maxValueBytes)
		}
		v := Value{Shape: hex.EncodeToString([]byte(variant.Shape)), Bytes: len(data)}
		if err != nil {
			v.Format, v.Text = "unreadable", err.Error()
		} else {
			v.Format, v.Text = render(data, variant.Shape == stringShape || variant.Shape == bytesShape)
		}
		values, body = append(values, v), rest
	}
	return values
}

// escapes matches an escaped backslash, a surrogate pair or one code unit.
var escapes = regexp.MustCompile(`\\\\|\\ud[89ab]..\\u....|\\u....`)

// unescapeLetter undoes the escaping of printable text outside ASCII.
func unescapeLetter(escape string) string {
	var text string
	if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &text) != nil || !strings.ContainsFunc(text, unicode.IsPrint) {
		return escape
	}
	return text
}

// render guesses the format, because an entry does not name its codec.
func render(data []byte, storedAsIs bool) (format, text string) {
	if data == nil {
		return "nil", "nil"
	}
	readable := utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
	if !storedAsIs {
		notation, err := diagnose(data)
		switch isJSON := readable && json.Valid(data); {
		case isJSON && err == nil:
			return "ambiguous", fmt.Sprintf("%s as JSON, %s as CBOR", data, notation)
		case isJSON:
			return "json", string(data)
		case err == nil:
			return "cbor", escapes.ReplaceAllStringFunc(notation, unescapeLetter)
		}
	}
	if readable {
		return "text", string(data)
	}
	return "hex", hex.EncodeToString(data)
}
