package keytext

import (
	"database/sql"
	"database/sql/driver"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/values"
)

const (
	uuidBytes      = 16
	plainKeyRemedy = "key the region by the column's plain value, such as an int64, a string or a uuid.UUID"
)

// CheckColumns returns nil if every part of K has the text that its database
// column would have. A trigger or an operator names an entry by the column's
// text, and would miss it without an error if the two differed.
//
// A part's column holds what its [driver.Valuer] gives. Without one, it holds
// the underlying integer, string or bool, or a [16]byte as a uuid. The texts are
// compared on samples, so this calls Value and MarshalText on made-up values,
// and refuses a part if they fail on all of them. Other types, such as times,
// have no column that a trigger accepts, and pass.
func CheckColumns[K comparable]() error {
	t := reflect.TypeFor[K]()
	return checkColumns(t, t.String(), false)
}

func checkColumns(t reflect.Type, path string, nested bool) error {
	parts, err := partsOf(t, path, 0)
	if err != nil {
		return err
	}
	if isColumn(t) {
		return compareTexts(t, path, parts, nested)
	}
	if formOf(t) != composite {
		return nil
	}
	for _, member := range membersOf(t) {
		if err := checkColumns(member.Type, path+member.Name, true); err != nil {
			return err
		}
	}
	return nil
}

// isColumn reports whether t stands for one column, and may have another text than it.
func isColumn(t reflect.Type) bool {
	if values.Implements[driver.Valuer](t) {
		return formOf(t) != composite || !valueIsPromoted(t)
	}
	return isUUID(t) || nullTypeOf(t) != nil || isScalar(t) && values.Implements[encoding.TextMarshaler](t)
}

// valueIsPromoted reports whether the Value of t is that of an embedded field,
// and so says nothing about the other fields.
func valueIsPromoted(t reflect.Type) bool {
	return slices.ContainsFunc(membersOf(t), func(field reflect.StructField) bool {
		if !field.Anonymous || !values.Implements[driver.Valuer](field.Type) {
			return false
		}
		for sample := range samplesOf(t) {
			outer, _ := columnText(sample)
			if inner, _ := columnText(memberOf(sample, field)); inner != outer {
				return false
			}
		}
		return true
	})
}

func compareTexts(t reflect.Type, path string, parts []part, nested bool) error {
	joined, agreed := formOf(t) == composite, false
	for sample := range samplesOf(t) {
		// A value with no key text has no entry, and one with no column text has no row.
		key, hasKey := keyText(sample, parts, joined)
		column, hasColumn := columnText(sample)
		if !hasKey || !hasColumn {
			continue
		}
		want := column
		if joined && nested {
			want = Join(column) // A trigger escapes the columns of a struct key too.
		}
		if key != want {
			return fmt.Errorf("key %s has the text %#q where its database column has %#q, "+
				"so a trigger or the command line would miss its entry: %s", path, key, column, plainKeyRemedy)
		}
		// The zero value proves little: nearly every mapping keeps it.
		agreed = agreed || !sample.IsZero()
	}
	if !agreed {
		return fmt.Errorf("key %s may have another text than its database column (its Value or MarshalText gave none for any sample), "+
			"so a trigger or the command line could miss its entry: %s", path, plainKeyRemedy)
	}
	return nil
}

func keyText(v reflect.Value, parts []part, joined bool) (_ string, ok bool) {
	defer func() { _ = recover() }() // A method may panic on a made-up value; ok is then false.
	text, err := appendMarshaled(nil, parts, joined, v.Addr().UnsafePointer())
	return string(text), err == nil
}

// columnText is the text of the column that holds v. A NULL has none.
func columnText(v reflect.Value) (_ string, ok bool) {
	defer func() { _ = recover() }() // As in keyText.
	if null := nullTypeOf(v.Type()); null != nil && !values.Implements[driver.Valuer](v.Type()) {
		v = reflect.NewAt(null, v.Addr().UnsafePointer()).Elem()
	}
	valuer, isValuer := reflect.TypeAssert[driver.Valuer](v.Addr())
	if !isValuer {
		return underlyingText(v), true
	}
	stored, err := valuer.Value()
	if err != nil || stored == nil {
		return "", false
	}
	text := storedText(stored)
	if plainFormOf(v.Type()) == hexadecimal {
		// PostgreSQL takes bytes, and a uuid in any spelling, and gives back one text.
		own := underlyingText(v)
		if text == string(v.Bytes()) || strings.EqualFold(withoutHyphens(text), withoutHyphens(own)) {
			return own, true
		}
	}
	return text, true
}

func storedText(stored driver.Value) string {
	if data, ok := stored.([]byte); ok {
		return string(data)
	}
	v := reflect.New(reflect.TypeOf(stored)).Elem()
	v.Set(reflect.ValueOf(stored))
	return underlyingText(v)
}

// underlyingText ignores the MarshalText of v, as a database driver does.
func underlyingText(v reflect.Value) string {
	if isUUID(v.Type()) {
		id := v.Bytes()
		return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	}
	p := part{form: plainFormOf(v.Type()), size: v.Type().Size()}
	if p.form == unstable || p.form == composite {
		return fmt.Sprint(v)
	}
	return string(p.appendPlain(nil, v.Addr().UnsafePointer()))
}

// nullTypeOf finds the nullable wrapper whose fields t has, or nil. A type such
// as `type ID pgtype.Int8` loses the Value method, but is still one column.
func nullTypeOf(t reflect.Type) reflect.Type {
	for _, null := range []reflect.Type{
		reflect.TypeFor[sql.NullInt16](), reflect.TypeFor[sql.NullInt32](), reflect.TypeFor[sql.NullInt64](),
		reflect.TypeFor[sql.NullByte](), reflect.TypeFor[sql.NullString](), reflect.TypeFor[sql.NullBool](),
	} {
		if t.ConvertibleTo(null) {
			return null
		}
	}
	return nil
}

func isUUID(t reflect.Type) bool { return plainFormOf(t) == hexadecimal && t.Len() == uuidBytes }

func isScalar(t reflect.Type) bool {
	return slices.Contains([]form{text, signed, unsigned, boolean}, plainFormOf(t))
}

func withoutHyphens(text string) string { return strings.ReplaceAll(text, "-", "") }
