package codec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fencecache/fencecache/internal/lib/values"
)

const useDefault = "use codec.Default"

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

type jsonField struct {
	jsonSchema
	name    string
	index   []int
	omitted bool // when zero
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
		return jsonSchema{"number", checkRoundTrip(path)}, nil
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
	case trusted(at.typ):
		return jsonSchema{shape, checkNothing}, nil
	default:
		return jsonSchema{shape, checkRoundTrip(path)}, nil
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
	return jsonSchema{fmt.Sprintf("@%d", i), func(v reflect.Value, depth int) error {
		// encoding/json reads 10,000 levels; half leaves room for the unnamed
		// types and marshalers below this one.
		if depth > maxJSONDepth {
			return errTooDeepForJSON
		}
		return target.check(v, depth)
	}}, nil
}

const maxJSONDepth = maxDepth / 2

var errTooDeepForJSON = tooDeep(maxJSONDepth)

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

// appendFields adds the fields of a struct, with those of the structs that it
// embeds, as JSON merges them.
func (b *jsonBuilder) appendFields(fields []jsonField, at jsonPlace, path string, index []int) ([]jsonField, error) {
	for field := range at.typ.Fields() {
		if holdsNoData(field) {
			continue
		}
		path, index := path+"."+field.Name, slices.Concat(index, field.Index)
		place := jsonPlace{field.Type, at.addressable}
		tag := strings.Split(field.Tag.Get("json"), ",")
		name, options := tag[0], tag[1:]
		err := checkJSONField(field, path, name, options)
		if err != nil {
			return nil, err
		}
		if field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct {
			if fields, err = b.appendFields(fields, place, path, index); err != nil {
				return nil, err
			}
			continue
		}

		name = cmp.Or(name, field.Name)
		if slices.ContainsFunc(fields, func(other jsonField) bool { return other.name == name }) {
			return nil, refuse(path, fmt.Sprintf("shares the JSON name %q with another field", name), "rename one, "+useDefault)
		}
		schema, err := b.schema(place, path)
		if err != nil {
			return nil, err
		}
		schema.shape = fmt.Sprintf("%s%q:%s", field.Name, strings.Join(append([]string{name}, options...), ","), schema.shape)
		omitted := slices.Contains(options, "omitzero") ||
			(slices.Contains(options, "omitempty") && field.Type.Kind() != reflect.Struct && field.Type.Kind() != reflect.Array)
		fields = append(fields, jsonField{schema, name, index, omitted})
	}
	return fields, nil
}

// validJSONName matches the names that encoding/json takes from a tag.
var validJSONName = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@\[\]^_{|}~ ]*$`)

func checkJSONField(field reflect.StructField, path, name string, options []string) error {
	t, kind := field.Type, field.Type.Kind()
	hasIsZero := values.Implements[interface{ IsZero() bool }]
	switch {
	case isHidden(field):
		return refuseUnexported(path)
	case name == "-" && len(options) == 0:
		return refuse(path, `is tagged json:"-" and would be lost`, useDefault)
	case !validJSONName.MatchString(name):
		return refuse(path, "has a name in its tag that JSON ignores", "correct the tag")
	case field.Anonymous && name == "" && kind == reflect.Pointer && t.Elem().Kind() == reflect.Struct:
		return refuse(path, "is an embedded pointer, which JSON may read back as nil", "name it in a json tag, "+useDefault)
	case slices.Contains(options, "omitempty") && (kind == reflect.Slice || kind == reflect.Map):
		return refuse(path, "has omitempty, which turns empty into nil", "use omitzero, "+useDefault)
	case slices.Contains(options, "omitzero") && t != reflect.TypeFor[time.Time]() &&
		(hasIsZero(t) || (kind == reflect.Pointer && hasIsZero(t.Elem()))):
		return refuse(path, "has omitzero and an IsZero method, which can drop other values than the zero one",
			"remove the option, "+useDefault)
	}
	return nil
}
