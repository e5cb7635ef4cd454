package protocodec

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxDepth is what proto.Unmarshal reads even if every level is a map, whose
// entries count as levels too.
const maxDepth = protowire.DefaultRecursionLimit / 2

var errTooDeep = fmt.Errorf("is cyclic, or nested more than %d deep", maxDepth)

// checkDepth keeps a cyclic message from proto.Marshal, which would overflow
// the stack.
func checkDepth(message protoreflect.Message, depth int) (err error) {
	if depth > maxDepth {
		return errTooDeep
	}
	descend := func(value protoreflect.Value) bool {
		err = checkDepth(value.Message(), depth+1)
		return err == nil
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsMap():
			if field.MapValue().Message() != nil {
				value.Map().Range(func(_ protoreflect.MapKey, elem protoreflect.Value) bool { return descend(elem) })
			}
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				if !descend(value.List().Get(i)) {
					break
				}
			}
		default:
			descend(value)
		}
		return err == nil
	})
	return err
}
