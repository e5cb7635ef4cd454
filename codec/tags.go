package codec

import (
	"fmt"
	"reflect"
	"regexp"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// checkTags makes sure that the user has decided about each field that JSON
// hides, which is often a secret. It also looks under marshalers, since they
// may write anything that they can reach.
func checkTags(t reflect.Type) error { return tagChecker{}.check(tagScope{typ: t}, t.String()) }

type tagScope struct {
	typ     reflect.Type
	keepAll bool // it lies under a field tagged cache:"keepall"
}

type tagChecker map[tagScope]bool

func (seen tagChecker) check(at tagScope, path string) error {
	t := at.typ
	if seen[at] || values.IsMessage(t) || isForeignMessage(t) {
		return nil
	}
	seen[at] = true
	switch t.Kind() {
	case reflect.Pointer:
		return seen.check(tagScope{t.Elem(), at.keepAll}, path)
	case reflect.Map:
		if values.ResetsOf(t.Key()).Omitted {
			return refuse(path+"[key]", `has a field tagged cache:"-", so two keys could become one`, "remove the field from the key")
		}
		if err := seen.check(tagScope{t.Key(), at.keepAll}, path+"[key]"); err != nil {
			return err
		}
		fallthrough
	case reflect.Slice, reflect.Array:
		return seen.check(tagScope{t.Elem(), at.keepAll}, path+"[]")
	case reflect.Struct:
		for field := range t.Fields() {
			if err := seen.checkField(field, at.keepAll, path+"."+field.Name); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}

func (seen tagChecker) checkField(field reflect.StructField, keepAll bool, path string) error {
	switch tag, tagged := field.Tag.Lookup(values.Tag); {
	case values.Omitted(field):
		return nil
	case keepAll, tag == "keepall":
		keepAll = true
	case tag == "keep":
	case tagged:
		return refuse(path, fmt.Sprintf("has the unknown tag cache:%q", tag), `use "-", "keep" or "keepall"`)
	case field.Tag.Get("json") == "-" && !isPrivate(field) && field.Type.Size() > 0:
		return refuse(path, `is tagged json:"-", so it may be a secret`,
			`add cache:"-" to leave it out or cache:"keep" to store it `+
				`(if the type is not yours, put cache:"keepall" on the field that holds it)`)
	}
	return seen.check(tagScope{field.Type, keepAll}, path)
}

// keepTag matches the tags that only confirm what is stored, also where they
// are quoted in the name of a type.
var keepTag = regexp.MustCompile(` +cache:\\*"keep(all)?\\*"|\bcache:\\*"keep(all)?\\*" *`)

// withoutKeepTags leaves a shape as it is without them.
func withoutKeepTags(shape string) string { return keepTag.ReplaceAllString(shape, "") }
