package codec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// jsonSchema is what encoding/json makes of a type.
type jsonSchema struct {
	shape string
	check jsonCheck
}

// jsonPlace is a type in a position. Values inside a map have no address, so
// encoding/json does not see their pointer methods.
type jsonPlace struct {
	typ         reflect.Type
	addressable bool
}

// jsonBuilder numbers the named composite types in the order it meets them, and
// spells out each once, which ends recursion.
type jsonBuilder struct {
	places  []jsonPlace
	schemas []*jsonSchema
}

func jsonSchemaOf(t reflect.Type) (jsonCheck, string, error) {
	var b jsonBuilder
	root, err := b.schema(jsonPlace{t, true}, t.String())
	shapes := []string{root.shape}
	for i, schema := range b.schemas {
		shapes = append(shapes, fmt.Sprintf("@%d=%s", i, schema.shape))
	}
	return root.check, strings.Join(shapes, " "), err
}

func (b *jsonBuilder) schema(at jsonPlace, path string) (jsonSchema, error) {
	t := at.typ
	if err := refuseKnown(t, path); err != nil {
		return jsonSchema{}, err
	}
	switch t {
	case reflect.TypeFor[time.Time]():
		return jsonSchema{"time", checkTime(path)}, nil
	case reflect.TypeFor[json.Number]():
		return jsonSchema{"number", checkRoundTrip(path, useDefault)}, nil
	case reflect.TypeFor[json.RawMessage]():
		return jsonSchema{}, refuse(path, "is a json.RawMessage, which JSON reformats", useDefault)
	}
	if methods := firstPair(t, jsonMethods, textMethods); methods != nil {
		return marshalerSchema(methods, at, path)
	}
	switch kind := t.Kind(); {
	case kind == reflect.String:
		return jsonSchema{"string", checkString(path)}, nil
	case kind == reflect.Complex64, kind == reflect.Complex128:
		return jsonSchema{}, refuse(path, "is a complex number", useDefault)
	case scalarStandIns[kind] != nil:
		return jsonSchema{kind.String(), checkNothing}, nil
	case kind == reflect.Interface && t.NumMethod() == 0:
		return jsonSchema{"any", checkRoundTrip(path, "hold only what json.Unmarshal puts in an any, or "+useDefault)}, nil
	case t.Name() == "":
		return b.composite(at, path)
	default:
		return b.numbered(at, path)
	}
}

func marshalerSchema(methods *methodPair, at jsonPlace, path string) (jsonSchema, error) {
	shape, err := methods.shape(at.typ, path)
	switch {
	case err != nil:
		return jsonSchema{}, err
	case !at.addressable && !at.typ.Implements(methods.marshaler):
		return jsonSchema{}, refuse(path, "has its marshaler on the pointer, which JSON ignores inside a map",
			"store pointers in the map, "+useDefault)
	case methods.isExactFor(at.typ):
		return jsonSchema{shape, checkNothing}, nil
	default:
		return jsonSchema{shape, checkRoundTrip(path, "mend the marshaler, or "+useDefault)}, nil
	}
}

func (b *jsonBuilder) numbered(at jsonPlace, path string) (jsonSchema, error) {
	i := slices.Index(b.places, at)
	if i < 0 {
		i = len(b.places)
		b.places, b.schemas = append(b.places, at), append(b.schemas, new(jsonSchema))
		built, err := b.composite(at, path)
		if err != nil {
			return jsonSchema{}, err
		}
		*b.schemas[i] = built
	}
	target := b.schemas[i]
	return jsonSchema{fmt.Sprintf("@%d", i), func(v reflect.Value, at jsonWalk) error {
		// encoding/json reads 10,000 levels; half leaves room for the unnamed
		// types and marshalers below this one.
		if at.depth > maxJSONDepth {
			return tooDeep(maxJSONDepth)
		}
		return target.check(v, at)
	}}, nil
}

const maxJSONDepth = maxDepth / 2

func (b *jsonBuilder) composite(at jsonPlace, path string) (jsonSchema, error) {
	switch t := at.typ; t.Kind() {
	case reflect.Pointer:
		elem, err := b.schema(jsonPlace{t.Elem(), true}, path)
		return jsonSchema{"*" + elem.shape, checkPointer(path, t, elem.check)}, err
	case reflect.Slice:
		if t.Elem() == reflect.TypeFor[byte]() {
			return jsonSchema{"[]uint8", checkNothing}, nil
		}
		elem, err := b.schema(jsonPlace{t.Elem(), true}, path+"[]")
		return jsonSchema{"[]" + elem.shape, checkElements(elem.check)}, err
	case reflect.Array:
		elem, err := b.schema(jsonPlace{t.Elem(), at.addressable}, path+"[]")
		return jsonSchema{fmt.Sprintf("[%d]%s", t.Len(), elem.shape), checkElements(elem.check)}, err
	case reflect.Map:
		key, keyErr := jsonKeySchema(t.Key(), path+"[key]")
		elem, err := b.schema(jsonPlace{t.Elem(), false}, path+"[]")
		return jsonSchema{"map[" + key.shape + "]" + elem.shape, checkEntries(key.check, elem.check)}, cmp.Or(keyErr, err)
	case reflect.Struct:
		fields, err := b.appendFields(nil, at, path, nil)
		fields = slices.DeleteFunc(fields, func(field jsonField) bool { return field.check == nil })
		shapes := make([]string, len(fields))
		for i, field := range fields {
			shapes[i] = field.shape
		}
		return jsonSchema{"{" + strings.Join(shapes, ",") + "}", checkFields(fields)}, err
	default:
		return jsonSchema{}, refuseKind(t, path)
	}
}

func jsonKeySchema(t reflect.Type, path string) (jsonSchema, error) {
	if err := checkMapKey(t, path); err != nil {
		return jsonSchema{}, err
	}
	marshals := firstPair(t, textMethods) != nil
	switch kind := t.Kind(); {
	case kind == reflect.String && !textMethods.unmarshals(t):
		return jsonSchema{"string", checkString(path)}, nil
	case kind != reflect.String && marshals:
		return marshalerSchema(textMethods, jsonPlace{t, false}, path)
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return jsonSchema{kind.String(), checkNothing}, nil
	default:
		return jsonSchema{}, refuse(path, "is not a key that JSON reads back as it was written", useDefault)
	}
}
