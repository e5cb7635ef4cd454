package codec

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// blob stores a value in a format that the CBOR library does not know, as one
// byte string.
type blob struct {
	encode func(reflect.Value) ([]byte, error)
	decode func(data []byte, into reflect.Value) error
}

const mendMarshaler = "mend the marshaler, or write a Codec"

// choose completes v in the first way that can store its type. Fields come
// before a marshaler, which is often meant for display, and may round or redact.
// The order decides the shape, so a new way can only go last.
func (b *viewBuilder) choose(v *view, path string) error {
	native := firstPair(v.typ, cborMethods, binaryMethods, textMethods)
	if native == nil && (b.concreteOnly || !jsonMethods.unmarshals(v.typ)) {
		return b.fill(v, path)
	}
	var unusable error
	if native != nil {
		if b.tryFields(v, path, true) == nil {
			return nil
		}
		if unusable = b.useMarshaler(v, path, native); unusable == nil || b.concreteOnly {
			return unusable
		}
	}
	err := b.tryFields(v, path, false)
	if err == nil || b.useJSONMarshaler(v, path) == nil {
		return nil
	}
	return cmp.Or(unusable, err)
}

// tryFields is fill, but leaves no trace if it fails.
func (b *viewBuilder) tryFields(v *view, path string, concreteOnly bool) error {
	trial := *b
	trial.views, trial.concreteOnly = maps.Clone(b.views), concreteOnly
	if err := trial.fill(v, path); err != nil {
		*v = view{typ: v.typ}
		return err
	}
	trial.concreteOnly = b.concreteOnly
	*b = trial
	return nil
}

func (b *viewBuilder) useMarshaler(v *view, path string, methods *methodPair) (err error) {
	if v.shape, err = methods.shape(v.typ, path); err != nil {
		return err
	}
	v.standIn, v.nullable = v.typ, methods == cborMethods
	if !methods.isExactFor(v.typ) {
		v.check = roundTrip(path, mendMarshaler, cborEncoder.Marshal, cborDecoder.Unmarshal)
	}
	b.delegate(v.typ)
	return nil
}

func (b *viewBuilder) useJSONMarshaler(v *view, path string) error {
	if err := jsonMethods.usable(v.typ, path); err != nil {
		return err
	}
	v.standIn, v.shape = hole(v.typ), "JSON"+wholeOutlineOf(v.typ)
	v.check = roundTrip(path, mendMarshaler, json.Marshal, json.Unmarshal)
	v.blob = &blob{
		encode: func(v reflect.Value) ([]byte, error) { return json.Marshal(v.Addr().Interface()) },
		decode: func(data []byte, into reflect.Value) error { return json.Unmarshal(data, into.Addr().Interface()) },
	}
	b.delegate(v.typ)
	return nil
}

func (b *viewBuilder) delegate(t reflect.Type) {
	resets := values.ResetsOf(t)
	b.delegated.Times = b.delegated.Times || resets.Times
	b.delegated.Omitted = b.delegated.Omitted || resets.Omitted
}

// fillMessage completes the view of a pointer to a protobuf message.
func (b *viewBuilder) fillMessage(v *view, path string) error {
	if b.concreteOnly || values.Messages == nil {
		return refuse(path, "is a protobuf message", importProtocodec)
	}
	v.standIn, v.shape = hole(v.typ), messageShape(v.typ.Elem())
	v.blob = &blob{
		encode: func(v reflect.Value) ([]byte, error) {
			data, err := values.Messages.Encode(values.AsMessage(v))
			if described, ok := errors.AsType[*ValueError](err); ok {
				described.Path = path
			}
			return data, err
		},
		decode: func(data []byte, into reflect.Value) error {
			if data == nil {
				return nil
			}
			into.Set(reflect.New(into.Type().Elem()))
			return values.Messages.Decode(data, values.AsMessage(into))
		},
	}
	return nil
}

func messageShape(t reflect.Type) string {
	return "(" + values.Messages.Shape(values.AsMessage(reflect.Zero(reflect.PointerTo(t)))) + ")"
}
