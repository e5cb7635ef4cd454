package values

import (
	"reflect"
	"unsafe"
)

// Sizer returns a function that estimates the heap bytes that a value refers
// to, beyond its own unsafe.Sizeof, with the allocator's rounding and the
// overhead of maps. It is safe on cycles. Memory that is referred to twice may
// be counted twice, and a string or slice counts for its own length or
// capacity, not for a larger array that it was cut from.
func Sizer[V any]() func(*V) int {
	p := planOf(planKey{typ: reflect.TypeFor[V]()})
	return func(value *V) int {
		var m meter
		m.add(p, unsafe.Pointer(value))
		for len(m.pending) > 0 {
			next := m.pending[len(m.pending)-1]
			m.pending = m.pending[:len(m.pending)-1]
			m.follow(next.ref, next.target)
		}
		return m.total
	}
}

type meter struct {
	total int
	seen  map[address]struct{}
	// pending holds references that may loop, so that a long list needs no deep stack.
	pending []pendingRef
}

type pendingRef struct {
	ref    *ref
	target sliceHeader
}

// add counts what the value at base refers to.
func (m *meter) add(p *plan, base unsafe.Pointer) {
	for i := range p.refs {
		r := &p.refs[i]
		at := unsafe.Add(base, r.offset)
		switch {
		case r.kind == reflect.String:
			m.total += allocated(len(*(*string)(at)), true)
		case r.kind == reflect.Array:
			m.addEach(r, at, r.typ.Len())
		case *(*unsafe.Pointer)(at) == nil: // The first word tells nil for all other kinds.
		case r.kind == reflect.Interface:
			m.addBoxed(valueAt[interfaceHeader](r.typ, at).Elem())
		case r.loops:
			m.postpone(r, at)
		default:
			m.follow(r, targetAt(r, at))
		}
	}
}

func (m *meter) addEach(r *ref, first unsafe.Pointer, n int) {
	if len(r.elem.refs) == 0 {
		return
	}
	for i := range n {
		m.add(r.elem, unsafe.Add(first, uintptr(i)*r.elemSize))
	}
}

func (m *meter) addBoxed(content reflect.Value) {
	t := content.Type()
	if t.Kind() != reflect.Pointer && t.Kind() != reflect.Map {
		m.total += allocated(int(t.Size()), false)
	}
	if p := planOf(planKey{typ: t}); len(p.refs) > 0 {
		m.add(p, Addressable(content).UnsafePointer())
	}
}

func (m *meter) postpone(r *ref, at unsafe.Pointer) {
	target := addressAt(r.typ, at)
	if _, ok := m.seen[target]; ok {
		return
	}
	if m.seen == nil {
		m.seen = map[address]struct{}{}
	}
	m.seen[target] = struct{}{}
	m.pending = append(m.pending, pendingRef{r, targetAt(r, at)})
}

// targetAt reads a pointer or a map as a slice of one element.
func targetAt(r *ref, at unsafe.Pointer) sliceHeader {
	if r.kind == reflect.Slice {
		return *(*sliceHeader)(at)
	}
	return sliceHeader{*(*unsafe.Pointer)(at), 1, 1}
}

func (m *meter) follow(r *ref, target sliceHeader) {
	if r.kind != reflect.Map {
		m.total += allocated(target.cap*int(r.elemSize), r.noPointers)
		m.addEach(r, target.data, target.len)
		return
	}
	table := valueAt[unsafe.Pointer](r.typ, unsafe.Pointer(&target.data))
	m.total += r.slots.allocated(table.Len())
	if len(r.key.refs)+len(r.elem.refs) == 0 {
		return
	}
	for key, elem := range entries(table) {
		m.add(r.key, key.Addr().UnsafePointer())
		m.add(r.elem, elem.Addr().UnsafePointer())
	}
}
