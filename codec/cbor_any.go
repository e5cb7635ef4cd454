package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// basicTypes are what an any may hold, by their letters in stored bytes.
var basicTypes = map[string]reflect.Type{
	"a": reflect.TypeFor[any](), "b": reflect.TypeFor[bool](), "s": reflect.TypeFor[string](),
	"i": reflect.TypeFor[int](), "u": reflect.TypeFor[uint](),
	"c": reflect.TypeFor[int8](), "C": reflect.TypeFor[uint8](),
	"h": reflect.TypeFor[int16](), "H": reflect.TypeFor[uint16](),
	"l": reflect.TypeFor[int32](), "L": reflect.TypeFor[uint32](),
	"q": reflect.TypeFor[int64](), "Q": reflect.TypeFor[uint64](),
	"f": reflect.TypeFor[float32](), "d": reflect.TypeFor[float64](),
	"n": reflect.TypeFor[json.Number](), "r": reflect.TypeFor[json.RawMessage](),
	"t": reflect.TypeFor[time.Time](), "D": reflect.TypeFor[time.Duration](),
	"U": reflect.TypeFor[[16]byte](), // how pgx scans a uuid into an any
}

// maxTypeCode allows a letter in three levels of "[" for a slice or "{" for a
// map by string. It keeps stored bytes from making types without end, since
// reflect never frees one.
const maxTypeCode = 4

type dynamicType struct {
	code string
	view func() *view
}

type dynamicTable struct {
	byCode map[string]*dynamicType
	byType map[reflect.Type]*dynamicType
}

var dynamicTypes = sync.OnceValue(func() dynamicTable {
	table := dynamicTable{map[string]*dynamicType{}, map[reflect.Type]*dynamicType{}}
	for code, t := range basicTypes {
		table.add(code, t)
	}
	delete(table.byCode, "a") // An any holds other anys only in a slice or a map.
	return table
})

func (d dynamicTable) add(code string, t reflect.Type) {
	entry := &dynamicType{code, sync.OnceValue(func() *view { return must(newViewBuilder().view(t, "")) })}
	d.byCode[code], d.byType[t] = entry, entry
	if len(code) < maxTypeCode {
		d.add("["+code, reflect.SliceOf(t))
		d.add("{"+code, reflect.MapOf(reflect.TypeFor[string](), t))
	}
}

// writeAny writes the code of the dynamic type, which is empty for nil, and then the value.
func (w *itemWriter) writeAny(hole *view, p unsafe.Pointer, depth int) error {
	if *(*any)(p) == nil {
		return w.writeItem("")
	}
	held := reflect.ValueOf(*(*any)(p))
	dynamic := dynamicTypes().byType[held.Type()]
	if dynamic == nil {
		return &ValueError{Path: hole.path, Problem: fmt.Sprintf(
			"holds a %s in an interface: use a basic type, or a slice or a map by string of one, or declare the field's type", held.Type())}
	}
	if err := w.writeItem(dynamic.code); err != nil {
		return err
	}
	err := w.write(dynamic.view(), values.Addressable(held).UnsafePointer(), depth)
	if described, ok := errors.AsType[*ValueError](err); ok {
		described.Path = hole.path // The views of dynamic types have no paths.
	}
	return err
}

var errBadTypeCode = errors.New("unknown dynamic type")

func (r *itemReader) readAny(p unsafe.Pointer, depth int) error {
	var code string
	if err := r.readItem(&code); err != nil || code == "" {
		return err
	}
	dynamic := dynamicTypes().byCode[code]
	if dynamic == nil {
		return errBadTypeCode
	}
	held := reflect.New(dynamic.view().typ)
	if err := r.read(dynamic.view(), held.UnsafePointer(), depth); err != nil {
		return err
	}
	*(*any)(p) = held.Elem().Interface()
	return nil
}
