package values

import (
	"math/bits"
	"reflect"
	"slices"
	"unsafe"
)

// How the Go runtime lays out its heap. A test compares the estimates that
// follow from these with the real heap.
const (
	granule       = 8
	pageSize      = 8 << 10
	maxSmallBlock = 32 << 10
	maxHeaderless = 512 // larger blocks with pointers start with their type
	blockHeader   = 8

	mapHeader      = 48
	mapTableHeader = 40 // with its entry in the directory
	mapGroupSlots  = 8  // a group also has one control byte per slot
	mapTableSlots  = 1024
	mapMaxInline   = 128 // larger keys and elements are allocated apart
)

// sizeClasses holds the block size for each number of granules. It is learnt
// from append, which rounds capacities up to the allocator's classes.
var sizeClasses = func() (classes [maxSmallBlock/granule + 1]uint16) {
	class := 0
	for i := range classes {
		if class < i*granule {
			class = cap(slices.Grow([]byte(nil), max(i*granule, granule)))
		}
		classes[i] = uint16(class)
	}
	return classes
}()

// allocated returns the size of the block that holds n bytes.
func allocated(n int, noPointers bool) int {
	if !noPointers && n > maxHeaderless && n+blockHeader <= maxSmallBlock {
		n += blockHeader
	}
	if n > maxSmallBlock {
		return (n + pageSize - 1) / pageSize * pageSize
	}
	return int(sizeClasses[(n+granule-1)/granule])
}

// mapSlots is what one entry of a map type takes.
type mapSlots struct {
	inline, apart int
	noPointers    bool
}

func slotsOf(t reflect.Type) mapSlots {
	var slots mapSlots
	fields := []reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Elem", Type: t.Elem()}}
	for i, field := range fields {
		if size := int(field.Type.Size()); size > mapMaxInline {
			slots.apart += allocated(size, pointerFree(field.Type))
			fields[i].Type = reflect.TypeFor[unsafe.Pointer]()
		}
	}
	slot := reflect.StructOf(fields)
	slots.inline, slots.noPointers = int(slot.Size()), pointerFree(slot)
	return slots
}

// allocated returns the size of a map of n entries that has had no deletions.
func (s mapSlots) allocated(n int) int {
	total := mapHeader + n*s.apart
	switch {
	case n == 0:
		return total
	case n <= mapGroupSlots:
		return total + allocated(mapGroupSlots*(s.inline+1), s.noPointers)
	}
	capacity := 1 << bits.Len(uint((n*8+6)/7-1)) // Tables are at most 7/8 full.
	perTable := min(capacity, mapTableSlots)
	return total + capacity/perTable*(mapTableHeader+allocated(perTable*(s.inline+1), s.noPointers))
}
