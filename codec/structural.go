package codec

import (
	"errors"
	"fmt"
	"reflect"
)

// structural is the half of a codec that follows from the structure of V.
type structural[V any] struct {
	clone func(V) V
	shape string
}

func (s *structural[V]) Clone(value V) V { return s.clone(value) }
func (s *structural[V]) Shape() string   { return s.shape }

// maxDepth bounds the nesting of values of recursive types, and so the stack.
const maxDepth = 10_000

var errTooDeep = tooDeep(maxDepth)

func tooDeep(limit int) error {
	return fmt.Errorf("the value is cyclic, or nested more than %d deep", limit)
}

// finish is deferred by Encode and Decode to name the operation in *err. It
// also turns a panic, as of an unmarshaler given corrupt bytes, into an error.
func finish[V any](operation string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
	if *err == nil {
		return
	}
	t := reflect.TypeFor[V]()
	if _, named := errors.AsType[*ValueError](*err); !named && operation == "encode" {
		*err = &ValueError{t.String(), "cannot be encoded", *err}
	}
	*err = fmt.Errorf("codec: %s %s: %w", operation, t, *err)
}
