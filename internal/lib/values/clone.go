package values

import (
	"maps"
	"reflect"
	"slices"
	"unsafe"
)

// Cloner returns a function that makes a deep copy, unexported fields included.
// Nil and empty stay apart. Functions, channels and unsafe pointers are shared.
//
// Unexported state, and all that is under a type with a marshaler, may be
// cyclic. Any other cycle, which no codec accepts, must not be passed in:
// ordinary trees don't pay for the search.
func Cloner[V any]() func(V) V {
	p := planOf(reflect.TypeFor[V](), false)
	if !p.deep {
		return func(value V) V { return value }
	}
	return func(value V) V {
		var c copier
		c.detach(p, unsafe.Pointer(&value))
		return value
	}
}

type copier struct {
	copies map[address]unsafe.Pointer
}

// detach turns the shallow copy at base into a deep one.
func (c *copier) detach(p *plan, base unsafe.Pointer) {
	for i := range p.refs {
		r := &p.refs[i]
		if !r.mutable {
			continue
		}
		at := unsafe.Add(base, r.offset)
		switch {
		case r.kind == reflect.Array:
			c.detachEach(r, at, r.typ.Len())
		case *(*unsafe.Pointer)(at) == nil: // The first word tells nil for all other kinds.
		case r.kind == reflect.Interface:
			c.detachInterface(r, at)
		case r.loops && r.private && c.reuse(r, at):
		case r.kind == reflect.Slice:
			c.detachSlice(r, at)
		case r.kind == reflect.Map:
			c.detachMap(r, at)
		default:
			c.detachPointer(r, at)
		}
	}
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
	if r.loops && r.private {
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
	if r.noPointers {
		c.replace(r, at, cloneArray[byte](old, int(r.elemSize)))
		return
	}
	fresh := reflect.New(r.elemType)
	fresh.Elem().Set(reflect.NewAt(r.elemType, old).Elem())
	c.replace(r, at, fresh.UnsafePointer())
	c.detach(r.elem, fresh.UnsafePointer())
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
	holder := valueAt[interfaceHeader](r.typ, at)
	p := planOf(holder.Elem().Type(), r.private)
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
