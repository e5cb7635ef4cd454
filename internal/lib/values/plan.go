package values

import (
	"reflect"
	"sync"
)

// plan lists the places in a value that refer to other memory.
type plan struct {
	refs []ref
	// deep is whether any of them can lead to mutable memory.
	deep bool
}

// ref is a string, pointer, slice, map or interface inside a value, or an array
// that holds some.
type ref struct {
	leaf
	kind      reflect.Kind
	key, elem *plan
	elemType  reflect.Type
	elemSize  uintptr
	// noPointers is whether the garbage collector can ignore the elements.
	noPointers bool
	// loops is whether following it can lead back to it.
	loops bool
	// mutable is whether a copy needs its own version of what it refers to.
	mutable bool
	// cloneMap is a shallow copy without reflection, for common map types.
	cloneMap mapCloner
	slots    mapSlots
}

type planKey struct {
	typ     reflect.Type
	private bool
}

var plans sync.Map // planKey to *plan

func planOf(t reflect.Type, private bool) *plan {
	key := planKey{t, private}
	found, ok := plans.Load(key)
	if !ok {
		found, _ = plans.LoadOrStore(key, planner{}.plan(t, private))
	}
	p, _ := found.(*plan)
	return p
}

// planner holds the plans under construction, which recursive types refer to.
type planner map[planKey]*plan

func (known planner) plan(t reflect.Type, private bool) *plan {
	if p, ok := known[planKey{t, private}]; ok {
		return p
	}
	p := &plan{deep: !ImmutableType(t)}
	known[planKey{t, private}] = p
	eachLeaf(t, leaf{private: private}, func(l leaf) {
		if r, ok := known.ref(l); ok {
			p.refs = append(p.refs, r)
		}
	})
	return p
}

func (known planner) ref(l leaf) (ref, bool) {
	r := ref{leaf: l, kind: l.typ.Kind(), mutable: !ImmutableType(l.typ)}
	if isInterned(l.typ) || pointerFree(l.typ) {
		return r, false
	}
	switch r.kind {
	case reflect.String, reflect.Interface:
		return r, true
	case reflect.Map:
		r.key = known.plan(l.typ.Key(), l.private)
		r.cloneMap = mapClonerFor(l.typ)
		r.slots = slotsOf(l.typ)
	case reflect.Pointer, reflect.Slice, reflect.Array:
	default:
		return r, false
	}
	r.elemType = l.typ.Elem()
	r.elem = known.plan(r.elemType, l.private)
	r.elemSize = r.elemType.Size()
	r.noPointers = pointerFree(r.elemType)
	r.loops = r.kind != reflect.Array && leadsTo(l.typ, l.typ, map[reflect.Type]bool{})
	return r, true
}

// leadsTo reports whether what from refers to can hold a target.
func leadsTo(from, target reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[from] {
		return false
	}
	seen[from] = true
	found := false
	visit := func(l leaf) {
		found = found || l.typ == target || l.typ.Kind() == reflect.Interface ||
			(!isInterned(l.typ) && leadsTo(l.typ, target, seen))
	}
	switch from.Kind() {
	case reflect.Map:
		eachLeaf(from.Key(), leaf{}, visit)
		eachLeaf(from.Elem(), leaf{}, visit)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		eachLeaf(from.Elem(), leaf{}, visit)
	default:
	}
	return found
}
