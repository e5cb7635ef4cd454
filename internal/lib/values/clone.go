package values

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"unsafe"
)

// Cloner returns a function that makes a deep copy, unexported fields included.
// Nil and empty stay apart. Functions, channels and unsafe pointers are shared, and
// so is an object that its owner's unmarshaler gives out to all.
// As in a stored value, [Omitted] fields are zero and times have no monotonic
// reading. It is safe on cycles, except within a protobuf message.
//
// It reads a V as a t, which must have the same layout, and passes each time through retime unless that is nil.
func Cloner[V any](t reflect.Type, retime Retime) func(V) V {
	p := planOf(planKey{typ: t})
	if !p.deep {
		return func(value V) V { return value }
	}
	return func(value V) V {
		c := copier{retime: retime}
		c.detach(p, unsafe.Pointer(&value))
		return value
	}
}

// Rewriter is [Cloner] for a result that may share with the original
// all that holds no time and no omitted field.
func Rewriter[V any](t reflect.Type) func(V, Retime) V {
	p := planOf(planKey{typ: t, sparse: true})
	return func(value V, retime Retime) V {
		c := copier{retime: retime, sparse: true}
		c.detach(p, unsafe.Pointer(&value))
		return value
	}
}

type copier struct {
	retime Retime
	copies map[address]unsafe.Pointer
	depth  int
	sparse bool
	wary   bool // it has been deeper than treeDepth
}

// treeDepth is how deep exported data is taken for a tree, which spares ordinary
// values the search for cycles. A cycle is copied this many times over.
const treeDepth = 1000

// tracks reports whether r may close a cycle.
func (c *copier) tracks(r *ref) bool { return r.loops && (r.private || c.wary) }

// detach turns the shallow copy at base into a deep one.
func (c *copier) detach(p *plan, base unsafe.Pointer) {
	if len(p.times)+len(p.omitted) > 0 {
		c.reset(p, base)
	}
	if len(p.copied) == 0 {
		return
	}
	if c.depth++; c.depth > treeDepth {
		c.wary = true
	}
	for i := range p.copied {
		r := &p.copied[i]
		at := unsafe.Add(base, r.offset)
		switch {
		case r.kind == reflect.Array:
			c.detachEach(r, at, r.typ.Len())
		case *(*unsafe.Pointer)(at) == nil: // The first word tells nil for all other kinds.
		case r.kind == reflect.Interface:
			c.detachInterface(r, at)
		case r.singletons != nil && r.singletons.has(*(*unsafe.Pointer)(at)):
		case c.tracks(r) && c.reuse(r, at):
		case r.kind == reflect.Slice:
			c.detachSlice(r, at)
		case r.kind == reflect.Map:
			c.detachMap(r, at)
		default:
			c.detachPointer(r, at)
		}
	}
	c.depth--
}

func (c *copier) detachEach(r *ref, first unsafe.Pointer, n int) {
	if !r.elem.deep {
		return
	}
	for i := range n {
		c.detach(r.elem, unsafe.Add(first, uintptr(i)*r.elemSize))
	}
}

// reuse points at to the copy made earlier of what it refers to, if any.
func (c *copier) reuse(r *ref, at unsafe.Pointer) bool {
	fresh, ok := c.copies[addressAt(r.typ, at)]
	if ok {
		repoint(r, at, fresh)
	}
	return ok
}

// replace points at to fresh, the copy of what it refers to.
func (c *copier) replace(r *ref, at, fresh unsafe.Pointer) {
	if c.tracks(r) {
		if c.copies == nil {
			c.copies = map[address]unsafe.Pointer{}
		}
		c.copies[addressAt(r.typ, at)] = fresh
	}
	repoint(r, at, fresh)
}

func repoint(r *ref, at, fresh unsafe.Pointer) {
	*(*unsafe.Pointer)(at) = fresh
	if r.kind == reflect.Slice {
		header := (*sliceHeader)(at)
		header.cap = header.len
	}
}

func (c *copier) detachPointer(r *ref, at unsafe.Pointer) {
	old := *(*unsafe.Pointer)(at)
	var fresh unsafe.Pointer
	switch {
	case r.noPointers:
		fresh = cloneArray[byte](old, int(r.elemSize))
	case r.message && Messages != nil:
		message := Messages.Clone(AsMessage(reflect.NewAt(r.elemType, old)))
		c.replace(r, at, reflect.ValueOf(message).UnsafePointer())
		return
	default:
		fresh = Addressable(reflect.NewAt(r.elemType, old).Elem()).UnsafePointer()
	}
	c.replace(r, at, fresh)
	c.detachEach(r, fresh, 1)
}

func (c *copier) detachSlice(r *ref, at unsafe.Pointer) {
	old := *(*sliceHeader)(at)
	var fresh unsafe.Pointer
	switch {
	case r.noPointers || old.len == 0:
		fresh = cloneArray[byte](old.data, old.len*int(r.elemSize))
	case r.elemType.Kind() == reflect.String:
		fresh = cloneArray[string](old.data, old.len)
	default:
		// One scratch allocation serves as both slice headers.
		headers := &[2]sliceHeader{0: old}
		from := reflect.NewAt(r.typ, unsafe.Pointer(&headers[0])).Elem()
		to := reflect.NewAt(r.typ, unsafe.Pointer(&headers[1])).Elem()
		to.Grow(old.len)
		to.SetLen(old.len)
		reflect.Copy(to, from)
		fresh = headers[1].data
	}
	c.replace(r, at, fresh)
	c.detachEach(r, fresh, old.len)
}

// cloneArray copies n elements. Bytes can stand in for any type without
// pointers, as the allocator aligns a block by its size.
func cloneArray[E byte | string](first unsafe.Pointer, n int) unsafe.Pointer {
	from := unsafe.Slice((*E)(first), n)
	to := make([]E, len(from))
	copy(to, from)
	return unsafe.Pointer(unsafe.SliceData(to))
}

func (c *copier) detachMap(r *ref, at unsafe.Pointer) {
	if r.cloneMap != nil {
		c.replace(r, at, r.cloneMap(*(*unsafe.Pointer)(at)))
		return
	}
	old := valueAt[unsafe.Pointer](r.typ, at)
	fresh := reflect.MakeMapWithSize(r.typ, old.Len())
	c.replace(r, at, fresh.UnsafePointer())
	for key, elem := range entries(old) {
		c.detach(r.key, key.Addr().UnsafePointer())
		c.detach(r.elem, elem.Addr().UnsafePointer())
		fresh.SetMapIndex(key, elem)
	}
}

func (c *copier) detachInterface(r *ref, at unsafe.Pointer) {
	if r.untyped {
		switch (*(*any)(at)).(type) {
		case string, float64, bool, json.Number, int, int64: // Most of a document needs no plan.
			return
		}
	}
	holder := valueAt[interfaceHeader](r.typ, at)
	p := planOf(planKey{holder.Elem().Type(), r.private, c.sparse})
	if !p.deep {
		return
	}
	content := Addressable(holder.Elem())
	c.detach(p, content.UnsafePointer())
	holder.Set(content.Elem())
	*(*interfaceHeader)(at) = *(*interfaceHeader)(holder.Addr().UnsafePointer())
}

type mapCloner func(unsafe.Pointer) unsafe.Pointer

type commonMap struct {
	typ   reflect.Type
	clone mapCloner
}

// commonMaps can be copied by the runtime in bulk, with no hashing.
var commonMaps = slices.Concat(commonMapsBy[string](), commonMapsBy[int](), commonMapsBy[int64]())

func commonMapsBy[K comparable]() []commonMap {
	return []commonMap{
		commonMapOf[K, string](), commonMapOf[K, int](), commonMapOf[K, int64](),
		commonMapOf[K, float64](), commonMapOf[K, bool](), commonMapOf[K, struct{}](),
	}
}

func commonMapOf[K comparable, E any]() commonMap {
	return commonMap{reflect.TypeFor[map[K]E](), func(old unsafe.Pointer) unsafe.Pointer {
		fresh := maps.Clone(*(*map[K]E)(unsafe.Pointer(&old)))
		return *(*unsafe.Pointer)(unsafe.Pointer(&fresh))
	}}
}

func mapClonerFor(t reflect.Type) mapCloner {
	for _, common := range commonMaps {
		if t.ConvertibleTo(common.typ) {
			return common.clone
		}
	}
	return nil
}
