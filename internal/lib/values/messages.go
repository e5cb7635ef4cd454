package values

import "reflect"

// Message is a pointer to a generated protobuf message.
type Message interface{ ProtoMessage() }

// MessageCodec handles messages for packages that must not link protobuf.
type MessageCodec interface {
	// Encode gives nil for a nil message, and only for that.
	Encode(Message) ([]byte, error)
	// Decode fills an empty message.
	Decode(data []byte, into Message) error
	Clone(Message) Message
	// Shape also takes a nil message.
	Shape(Message) string
}

// Messages is set while package protocodec is initialised, and is nil in
// programs that do not import it.
var Messages MessageCodec

const protobufRuntime = "google.golang.org/protobuf/internal/impl"

// IsMessage reports whether t is a struct that protoc-gen-go 1.20 or later
// has generated. A struct that embeds one is not.
func IsMessage(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 &&
		t.Field(0).Type.PkgPath() == protobufRuntime && Implements[Message](t)
}

// AsMessage returns the message that pointer refers to, which may be nil.
func AsMessage(pointer reflect.Value) Message {
	message, _ := reflect.TypeAssert[Message](reflect.NewAt(pointer.Type().Elem(), pointer.UnsafePointer()))
	return message
}
