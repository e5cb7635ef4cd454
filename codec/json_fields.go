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

// jsonField has no schema if it is tagged cache:"-". JSON then writes its zero
// value, so its name is still taken.
type jsonField struct {
	jsonSchema
	name       string
	index      []int
	alwaysKept bool // so its check can be skipped
}

// appendFields adds the fields of a struct, with those of the structs that it
// embeds, as JSON merges them.
func (b *jsonBuilder) appendFields(fields []jsonField, at jsonPlace, path string, index []int) ([]jsonField, error) {
	for field := range at.typ.Fields() {
		if holdsNoData(field) || (values.Omitted(field) && isIgnoredByJSON(field)) {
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
		if values.Omitted(field) {
			fields = append(fields, jsonField{name: name})
			continue
		}
		schema, err := b.schema(place, path)
		if err != nil {
			return nil, err
		}
		schema.shape = fmt.Sprintf("%s%q:%s", field.Name, strings.Join(append([]string{name}, options...), ","), schema.shape)
		kind := field.Type.Kind()
		if slices.Contains(options, "omitzero") ||
			(slices.Contains(options, "omitempty") && kind != reflect.Struct && kind != reflect.Array) {
			schema.check = checkOmittable(path, field.Type, schema.check)
		}
		whole := kind >= reflect.Bool && kind <= reflect.Uint64 && firstPair(field.Type, jsonMethods, textMethods) == nil
		fields = append(fields, jsonField{schema, name, index, whole})
	}
	return fields, nil
}

// isIgnoredByJSON reports whether encoding/json writes nothing for a field.
func isIgnoredByJSON(field reflect.StructField) bool {
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if field.Anonymous && t.Kind() == reflect.Struct && field.Tag.Get("json") == "" {
		return isOpaque(t) && firstPair(t, jsonMethods, textMethods) == nil // such as sync.Mutex
	}
	return field.Tag.Get("json") == "-" || (!field.IsExported() && !field.Anonymous)
}

// writesZero reports whether the zero value of t gets through encoding/json.
func writesZero(t reflect.Type) (ok bool) {
	defer func() { _ = recover() }() // A marshaler may not expect it.
	data, err := json.Marshal(reflect.New(t).Interface())
	return err == nil && json.Unmarshal(data, reflect.New(t).Interface()) == nil
}

// validJSONName matches the names that encoding/json takes from a tag.
var validJSONName = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@\[\]^_{|}~ ]*$`)

func checkJSONField(field reflect.StructField, path, name string, options []string) error {
	t, kind := field.Type, field.Type.Kind()
	hasIsZero := values.Implements[interface{ IsZero() bool }]
	switch {
	case !validJSONName.MatchString(name):
		return refuse(path, "has a name in its tag that JSON ignores", "correct the tag")
	case values.Omitted(field):
		if field.Anonymous || !writesZero(t) {
			return refuse(path, `is tagged cache:"-", but encoding/json cannot write it as one zero value`, `add json:"-", `+useDefault)
		}
	case isPrivate(field):
		return refuseUnexported(path)
	case name == "-" && len(options) == 0:
		return refuse(path, `is tagged json:"-" and would be lost`, useDefault+" to store it, "+leaveOut)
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
