package codec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
)

// ValueError says why a value cannot be stored. Every Encode error of a
// built-in codec wraps one. Path and Problem never quote the value's data, so
// they are safe to log.
type ValueError struct {
	// Path names the field, such as "shop.Order.Lines[].Price".
	Path string
	// Problem says what is wrong with the field, and what to do about it.
	Problem string
	// Err is the cause, if there is one. It may quote data.
	Err error
}

func (e *ValueError) Error() string {
	text := cmp.Or(e.Path, "the value") + " " + e.Problem
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Unwrap returns Err.
func (e *ValueError) Unwrap() error { return e.Err }

var errTrailingBytes = errors.New("bytes follow the value")

func tooDeep(limit int) error {
	return &ValueError{Problem: fmt.Sprintf("is cyclic, or nested more than %d deep", limit)}
}

// finishEncode is deferred by Encode. It turns a panic into an error, and sees
// to it that each error has a ValueError with a path.
func finishEncode[V any](err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
	if *err == nil {
		return
	}
	described := ValueError{Problem: "holds a value that its format or a marshaler refuses", Err: *err}
	if known, ok := errors.AsType[*ValueError](*err); ok {
		described = *known
	}
	described.Path = cmp.Or(described.Path, reflect.TypeFor[V]().String())
	*err = fmt.Errorf("codec: encode: %w", &described)
}

// finishDecode is deferred by Decode. It turns a panic, as of an unmarshaler
// that is given corrupt bytes, into an error.
func finishDecode[V any](err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("codec: decode %s: %w", reflect.TypeFor[V](), *err)
	}
}
