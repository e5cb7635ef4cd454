package values

import (
	"reflect"
	"time"
	"unsafe"
)

// Tag is the key of the struct tag that says what becomes of a field.
const Tag = "cache"

// Omitted reports whether a field is left out of every copy.
func Omitted(field reflect.StructField) bool { return field.Tag.Get(Tag) == "-" }

// Retime gives the time that a copy holds in place of t.
type Retime func(t time.Time) time.Time

// Resets says which parts of a value a copy may change.
type Resets struct {
	Times, Omitted bool
}

// Any reports whether a copy may differ from its original.
func (r Resets) Any() bool { return r.Times || r.Omitted }

// ResetsOf looks through all that t can refer to. An interface may hold a time.
func ResetsOf(t reflect.Type) (found Resets) {
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		if seen[t] || isInterned(t) || IsMessage(t) {
			return
		}
		seen[t] = true
		switch kind := t.Kind(); {
		case IsTime(t), kind == reflect.Interface:
			found.Times = true
		case kind == reflect.Struct:
			for field := range t.Fields() {
				if Omitted(field) {
					found.Omitted = true
				} else {
					visit(field.Type)
				}
			}
		case kind == reflect.Map:
			visit(t.Key())
			visit(t.Elem())
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
			visit(t.Elem())
		}
	}
	visit(t)
	return found
}

// addResets lists the times and the omitted fields that t stores inline,
// outside of arrays.
func (p *plan) addResets(t reflect.Type, offset uintptr) {
	switch {
	case IsTime(t):
		p.times = append(p.times, offset)
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if Omitted(field) {
				p.omitted = append(p.omitted, leaf{typ: field.Type, offset: offset + field.Offset})
			} else {
				p.addResets(field.Type, offset+field.Offset)
			}
		}
	}
}

func (c *copier) reset(p *plan, base unsafe.Pointer) {
	for _, offset := range p.times {
		t := (*time.Time)(unsafe.Add(base, offset))
		*t = t.In(t.Location()) // Drops the monotonic reading.
		if c.retime != nil {
			*t = c.retime(*t)
		}
	}
	for _, field := range p.omitted {
		reflect.NewAt(field.typ, unsafe.Add(base, field.offset)).Elem().SetZero()
	}
}
