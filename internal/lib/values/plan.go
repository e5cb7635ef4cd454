package values

import (
	"reflect"
	"sync"
)

// plan lists the places in a value that refer to other memory, and those that
// a copy resets.
type plan struct {
	refs    []ref
	copied  []ref // those of which a copy needs its own version
	times   []uintptr
	omitted []leaf
	// deep is whether a copy takes more than an assignment.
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
	// message is whether it points to a protobuf message.
	message bool
	// untyped is whether it is an interface without methods.
	untyped bool
	// cloneMap is a shallow copy without reflection, for common map types.
	cloneMap mapCloner
	slots    mapSlots
}

type planKey struct {
	typ     reflect.Type
	private bool
	sparse  bool // copy only what leads to a reset
}

func (k planKey) needsCopy() bool {
	return (!k.sparse && !ImmutableType(k.typ)) || ResetsOf(k.typ).Any()
}

var plans sync.Map // planKey to *plan

func planOf(key planKey) *plan {
	found, ok := plans.Load(key)
	if !ok {
		found, _ = plans.LoadOrStore(key, planner{}.plan(key))
	}
	p, _ := found.(*plan)
	return p
}

// planner holds the plans under construction, which recursive types refer to.
type planner map[planKey]*plan

func (known planner) plan(key planKey) *plan {
	if p, ok := known[key]; ok {
		return p
	}
	p := &plan{deep: key.needsCopy()}
	known[key] = p
	p.addResets(key.typ, 0)
	eachLeaf(key.typ, leaf{private: key.private}, func(l leaf) {
		copied := planKey{l.typ, l.private, key.sparse}.needsCopy()
		if isInterned(l.typ) || (pointerFree(l.typ) && !copied) {
			return
		}
		if r, ok := known.ref(l, key.sparse); ok {
			p.refs = append(p.refs, r)
			if copied {
				p.copied = append(p.copied, r)
			}
		}
	})
	return p
}

func (known planner) ref(l leaf, sparse bool) (ref, bool) {
	keyOf := func(t reflect.Type) planKey { return planKey{t, l.private, sparse} }
	r := ref{leaf: l, kind: l.typ.Kind()}
	switch r.kind {
	case reflect.String:
		return r, true
	case reflect.Interface:
		r.untyped = l.typ.NumMethod() == 0
		return r, true
	case reflect.Map:
		r.key = known.plan(keyOf(l.typ.Key()))
		r.cloneMap = mapClonerFor(l.typ)
		r.slots = slotsOf(l.typ)
	case reflect.Pointer, reflect.Slice, reflect.Array:
	default:
		return r, false
	}
	r.elemType = l.typ.Elem()
	r.elem = known.plan(keyOf(r.elemType))
	r.message = r.kind == reflect.Pointer && IsMessage(r.elemType)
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
