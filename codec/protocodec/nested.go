package protocodec

import (
	"google.golang.org/protobuf/proto"

	"github.com/fencecache/fencecache/internal/lib/values"
)

func init() { values.Messages = nested{} }

// nested handles the messages inside the values of codec.Default.
type nested struct{}

func generated(message values.Message) proto.Message {
	modern, _ := message.(proto.Message)
	return modern
}

func (nested) Encode(message values.Message) ([]byte, error) { return encode(generated(message)) }
func (nested) Decode(data []byte, into values.Message) error { return decode(data, generated(into)) }

func (nested) Clone(message values.Message) values.Message {
	clone, _ := proto.Clone(generated(message)).(values.Message)
	return clone
}

func (nested) Shape(message values.Message) string {
	return shapeOf(generated(message).ProtoReflect().Descriptor())
}
