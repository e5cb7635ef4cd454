package protocodec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// shapeOf spells out root and each message that it can hold, once, numbered in
// the order of first mention. Names of messages and files play no part.
func shapeOf(root protoreflect.MessageDescriptor) string {
	s := shaper{messages: []protoreflect.MessageDescriptor{root}}
	shapes := []string{"proto/1"}
	for i := 0; i < len(s.messages); i++ { //nolint:intrange // The list grows on the way.
		var fields []string
		for _, field := range byNumber(s.messages[i].Fields(), protoreflect.FieldDescriptor.Number) {
			fields = append(fields, s.field(field))
		}
		shapes = append(shapes, fmt.Sprintf("@%d={%s}", i, strings.Join(fields, ",")))
	}
	return strings.Join(shapes, " ")
}

type shaper struct {
	messages []protoreflect.MessageDescriptor
}

func (s *shaper) field(field protoreflect.FieldDescriptor) string {
	shape := fmt.Sprintf("%d:%s:", field.Number(), field.Name())
	switch oneof := field.ContainingOneof(); {
	case field.IsMap():
		return shape + "map[" + s.kind(field.MapKey()) + "]" + s.kind(field.MapValue())
	case field.IsList():
		shape += "[]"
	case oneof != nil && !oneof.IsSynthetic():
		shape += "oneof(" + string(oneof.Name()) + ")"
	case field.HasPresence():
		shape += "*"
	}
	shape += s.kind(field)
	if field.HasDefault() {
		shape += fmt.Sprintf("=%q", field.Default().String())
	}
	return shape
}

func (s *shaper) kind(field protoreflect.FieldDescriptor) string {
	if message := field.Message(); message != nil {
		if !slices.Contains(s.messages, message) {
			s.messages = append(s.messages, message)
		}
		return fmt.Sprintf("%s@%d", field.Kind(), slices.Index(s.messages, message))
	}
	if enum := field.Enum(); enum != nil {
		var values []string
		for _, value := range byNumber(enum.Values(), protoreflect.EnumValueDescriptor.Number) {
			values = append(values, fmt.Sprintf("%d:%s", value.Number(), value.Name()))
		}
		return "enum(" + strings.Join(values, ",") + ")"
	}
	return field.Kind().String()
}

type descriptorList[D any] interface {
	Len() int
	Get(i int) D
}

// byNumber sorts away the order of declaration, which is not on the wire.
func byNumber[D any, N cmp.Ordered](list descriptorList[D], number func(D) N) []D {
	sorted := make([]D, list.Len())
	for i := range sorted {
		sorted[i] = list.Get(i)
	}
	slices.SortStableFunc(sorted, func(a, b D) int { return cmp.Compare(number(a), number(b)) })
	return sorted
}
