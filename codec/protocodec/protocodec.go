// Package protocodec caches protobuf messages. It is apart from package codec
// so that only its users link protobuf.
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

func (c *messageCodec[V]) Encode(value V) ([]byte, error) {
	message := value.ProtoReflect()
	if !message.IsValid() {
		return nil, nil
	}
	if err := checkDepth(message, 1); err != nil {
		return nil, c.fail("encode", err)
	}
	data, err := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.MarshalAppend([]byte{}, value)
	if err != nil {
		return nil, c.fail("encode", err)
	}
	return data, nil
}

func (c *messageCodec[V]) Decode(data []byte) (V, error) {
	var zero V
	if data == nil {
		return zero, nil
	}
	value, _ := c.messageType.New().Interface().(V)
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(data, value); err != nil {
		return zero, c.fail("decode", err)
	}
	return value, nil
}

func (c *messageCodec[V]) Clone(value V) V { return proto.CloneOf(value) }
func (c *messageCodec[V]) Shape() string   { return c.shape }

func (c *messageCodec[V]) fail(operation string, err error) error {
	return fmt.Errorf("protocodec: %s %s: %w", operation, c.messageType.Descriptor().FullName(), err)
}
