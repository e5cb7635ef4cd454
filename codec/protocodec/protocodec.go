// Package protocodec caches protobuf messages. It is apart from package codec
// so that only its users link protobuf.
//
// Importing it also lets [codec.Default] store the messages in structs, slices
// and maps:
//
//	import _ "github.com/fencecache/fencecache/codec/protocodec"
package protocodec

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/fencecache/fencecache/codec"
)

// New returns a codec for V, a pointer to a generated message. A decoded
// message is [proto.Equal] to the encoded one, unknown fields included, and a
// nil message stays apart from an empty one.
//
// New panics if V is an interface or a dynamic message, as those have no
// descriptor to take a shape from.
func New[V proto.Message]() codec.Codec[V] {
	var zero V
	if any(zero) == nil {
		panic("protocodec: V must be a pointer to a generated message, not an interface")
	}
	messageType := zero.ProtoReflect().Type()
	return &messageCodec[V]{messageType, shapeOf(messageType.Descriptor())}
}

type messageCodec[V proto.Message] struct {
	messageType protoreflect.MessageType
	shape       string
}

func (c *messageCodec[V]) Encode(value V) ([]byte, error) { return encode(value) }

func (c *messageCodec[V]) Decode(data []byte) (V, error) {
	var zero V
	if data == nil {
		return zero, nil
	}
	value, _ := c.messageType.New().Interface().(V)
	if err := decode(data, value); err != nil {
		return zero, err
	}
	return value, nil
}

func (c *messageCodec[V]) Clone(value V) V { return proto.CloneOf(value) }
func (c *messageCodec[V]) Shape() string   { return c.shape }

func encode(value proto.Message) ([]byte, error) {
	message := value.ProtoReflect()
	if !message.IsValid() {
		return nil, nil
	}
	fail := func(problem string, err error) error {
		return fmt.Errorf("protocodec: encode: %w", &codec.ValueError{Path: string(proto.MessageName(value)), Problem: problem, Err: err})
	}
	if err := checkDepth(message, 1); err != nil {
		return nil, fail(err.Error(), nil)
	}
	data, err := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.MarshalAppend([]byte{}, value)
	if err != nil {
		return nil, fail("holds what protobuf refuses, such as a string that is not UTF-8", err)
	}
	return data, nil
}

func decode(data []byte, into proto.Message) error {
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(data, into); err != nil {
		return fmt.Errorf("protocodec: decode %s: %w", proto.MessageName(into), err)
	}
	return nil
}
