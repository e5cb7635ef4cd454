package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// view is how the CBOR library is shown a type. Left to itself, the library
// would honour json tags, merge embedded structs and call promoted marshalers,
// each of which loses data. So it gets a stand-in: a type with the same memory
// layout, but with no methods, embedding or tags of the user's.
//
// Some things have no stand-in: a type within itself, which reflect cannot
// build; a map whose keys or elements need one, since a map cannot be read as
// another type; an any; and a blob. They are holes in their CBOR item, and
// follow it as items of their own.
type view struct {
	typ, standIn   reflect.Type
	standInPointer nilPointer
	shape          string

	nullable  bool // it can be written as CBOR null
	recursive bool // it holds a hole for a recursive type

	// Set for a hole: what fills it.
	target  *view // a recursive type
	entries *view // a map, as a slice of key and element pairs
	key     *view // the key of those pairs
	blob    *blob
	dynamic bool   // an any
	path    string // of that any

	// Set for a marshaler that needs one. It is found as a hole is, but has no item of its own.
	check roundTripCheck

	// Set where there are holes further in.
	elem   *view
	fields []fieldView
}

type fieldView struct {
	offset uintptr
	*view
}

func (v *view) isHole() bool {
	return v.target != nil || v.entries != nil || v.blob != nil || v.dynamic || v.check != nil
}

func (v *view) hasHoles() bool { return v.isHole() || v.elem != nil || v.fields != nil }

var scalarStandIns = map[reflect.Kind]reflect.Type{
	reflect.Bool: reflect.TypeFor[bool](), reflect.String: reflect.TypeFor[string](),
	reflect.Int: reflect.TypeFor[int](), reflect.Uint: reflect.TypeFor[uint](),
	reflect.Int8: reflect.TypeFor[int8](), reflect.Uint8: reflect.TypeFor[uint8](),
	reflect.Int16: reflect.TypeFor[int16](), reflect.Uint16: reflect.TypeFor[uint16](),
	reflect.Int32: reflect.TypeFor[int32](), reflect.Uint32: reflect.TypeFor[uint32](),
	reflect.Int64: reflect.TypeFor[int64](), reflect.Uint64: reflect.TypeFor[uint64](),
	reflect.Float32: reflect.TypeFor[float32](), reflect.Complex64: reflect.TypeFor[[2]float32](),
	reflect.Float64: reflect.TypeFor[float64](), reflect.Complex128: reflect.TypeFor[[2]float64](),
}

// positional makes the library write a struct as an array. It takes no room.
var positional = reflect.StructField{
	Name: "_", PkgPath: "codec", Type: reflect.TypeFor[struct{}](), Tag: `cbor:",toarray"`,
}

const skipped reflect.StructTag = `cbor:"-"`

type viewBuilder struct {
	views     map[reflect.Type]*view // standIn is nil while one is being built
	targets   []*view
	delegated values.Resets // what lies under marshalers

	// concreteOnly refuses the ways that rank below a CBOR, binary or text
	// marshaler: anys, messages, unexported fields and JSON marshalers.
	concreteOnly bool
}

func newViewBuilder() *viewBuilder { return &viewBuilder{views: map[reflect.Type]*view{}} }

// wholeShape is that of root, and those of the recursive types that it refers to.
func (b *viewBuilder) wholeShape(root *view) string {
	shapes := []string{root.shape}
	for i, target := range b.targets {
		shapes = append(shapes, fmt.Sprintf("@%d=%s", i, target.shape))
	}
	return strings.Join(shapes, " ")
}

func (b *viewBuilder) view(t reflect.Type, path string) (*view, error) {
	if known, ok := b.views[t]; ok {
		// Spelling out a recursive type only once keeps the stand-ins of
		// densely linked models from growing exponentially.
		if known.standIn == nil || known.recursive {
			return b.holeFor(known), nil
		}
		return known, nil
	}
	if err := refuseKnown(t, path); err != nil {
		return nil, err
	}
	v := &view{typ: t}
	if t.Name() != "" { // Every cycle of types passes through a named one.
		b.views[t] = v
	}
	if err := b.choose(v, path); err != nil {
		return nil, err
	}
	v.standInPointer = nilPointerTo(v.standIn)
	return v, nil
}

func (b *viewBuilder) holeFor(target *view) *view {
	if !slices.Contains(b.targets, target) {
		b.targets = append(b.targets, target)
	}
	return &view{
		typ: target.typ, standIn: hole(target.typ), shape: fmt.Sprintf("@%d", slices.Index(b.targets, target)),
		recursive: true, target: target,
	}
}

// hole returns a stand-in for t that is written as an empty array.
func hole(t reflect.Type) reflect.Type {
	return reflect.StructOf([]reflect.StructField{positional, {Name: "Hole", Type: t, Tag: skipped}})
}

func (b *viewBuilder) fill(v *view, path string) error {
	kind := v.typ.Kind()
	switch {
	case scalarStandIns[kind] != nil:
		v.standIn, v.shape = scalarStandIns[kind], kind.String()
		return nil
	case values.IsTime(v.typ):
		v.standIn, v.shape = reflect.TypeFor[instant](), "time"
		return nil
	case kind == reflect.Interface && v.typ.NumMethod() == 0 && !b.concreteOnly:
		v.standIn, v.shape, v.dynamic, v.path = hole(v.typ), "any", true, path
		return nil
	case kind == reflect.Pointer && values.IsMessage(v.typ.Elem()):
		return b.fillMessage(v, path)
	case kind == reflect.Struct:
		return b.fillStruct(v, path)
	case kind == reflect.Map:
		return b.fillMap(v, path)
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
		if kind != reflect.Pointer {
			path += "[]"
		}
		elem, err := b.view(v.typ.Elem(), path)
		if err == nil {
			v.contain(elem)
		}
		return err
	default:
		return refuseKind(v.typ, path)
	}
}

// contain completes the view of a pointer, slice or array.
func (v *view) contain(elem *view) {
	v.recursive, v.nullable = elem.recursive, v.typ.Kind() != reflect.Array
	if elem.hasHoles() {
		v.elem = elem
	}
	switch {
	case v.typ.Kind() == reflect.Array:
		v.standIn, v.shape = reflect.ArrayOf(v.typ.Len(), elem.standIn), fmt.Sprintf("[%d]%s", v.typ.Len(), elem.shape)
	case v.typ.Kind() == reflect.Slice:
		v.standIn, v.shape = reflect.SliceOf(elem.standIn), "[]"+elem.shape
	case elem.nullable: // The array keeps a pointer to nil apart from a nil pointer.
		v.standIn, v.shape = reflect.PointerTo(reflect.ArrayOf(1, elem.standIn)), "*[1]"+elem.shape
	default:
		v.standIn, v.shape = reflect.PointerTo(elem.standIn), "*"+elem.shape
	}
}

func (b *viewBuilder) fillStruct(v *view, path string) error {
	members := make([]*view, v.typ.NumField())
	for i := range members {
		field := v.typ.Field(i)
		if holdsNoData(field) || values.Omitted(field) {
			continue
		}
		if isPrivate(field) && (b.concreteOnly || !isPlainData(v.typ)) {
			return refuseUnexported(path + "." + field.Name)
		}
		var err error
		if members[i], err = b.view(field.Type, path+"."+field.Name); err != nil {
			return err
		}
	}
	v.combine(members)
	return nil
}

// combine completes the view of a struct. A nil member is not stored.
func (v *view) combine(members []*view) {
	standIns := []reflect.StructField{positional}
	var shapes []string
	for i, member := range members {
		field := v.typ.Field(i)
		standIn := reflect.StructField{Name: fmt.Sprintf("F%d_%s", i, field.Name), Type: field.Type, Tag: skipped}
		if member != nil {
			standIn.Type, standIn.Tag = member.standIn, ""
			shapes = append(shapes, field.Name+":"+member.shape)
			v.recursive = v.recursive || member.recursive
			if member.hasHoles() {
				v.fields = append(v.fields, fieldView{field.Offset, member})
			}
		}
		standIns = append(standIns, standIn)
	}
	v.standIn, v.shape = reflect.StructOf(standIns), "{"+strings.Join(shapes, ",")+"}"
}

func (b *viewBuilder) fillMap(v *view, path string) error {
	key, err := b.view(v.typ.Key(), path+"[key]")
	if err != nil {
		return err
	}
	if err := checkMapKey(key.typ, path+"[key]"); err != nil {
		return err
	}
	elem, err := b.view(v.typ.Elem(), path+"[]")
	if err != nil {
		return err
	}
	if key.standIn == key.typ && elem.standIn == elem.typ && !key.hasHoles() && !elem.hasHoles() {
		v.standIn, v.shape, v.nullable = reflect.MapOf(key.typ, elem.typ), "map["+key.shape+"]"+elem.shape, true
		return nil
	}

	pair := &view{typ: reflect.StructOf([]reflect.StructField{{Name: "Key", Type: key.typ}, {Name: "Elem", Type: elem.typ}})}
	pair.combine([]*view{key, elem})
	v.key, v.entries = key, &view{typ: reflect.SliceOf(pair.typ)}
	v.entries.contain(pair)
	v.entries.standInPointer = nilPointerTo(v.entries.standIn)
	v.standIn, v.shape, v.recursive = hole(v.typ), "pairs["+key.shape+"]"+elem.shape, pair.recursive
	return nil
}
