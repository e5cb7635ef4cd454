package keytext

import (
	"iter"
	"reflect"
	"time"
	"unsafe"
)

// largestSample is high enough to meet a member of most integer enums. It is
// low enough that a method which takes the number as a size or an exponent is quick.
const largestSample = 512

// sampleStrings holds what a method might fold, trim, escape or insist on.
var sampleStrings = [...]string{
	"", "abc", "ABC", " a b ", `a:b\c`, "007", "É-é_", "a@example.com", "6ba7b810-9dad-11d1-80b4-00c04fd430c8",
}

// samplesOf makes addressable values of type t, the same in every run. The
// first is the plainest to show in an error.
func samplesOf(t reflect.Type) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		sample := func(n int) bool {
			v := reflect.New(t).Elem()
			fill(v, n)
			return yield(v)
		}
		for n := 1; n <= largestSample; n++ {
			if !sample(n) {
				return
			}
		}
		_ = sample(0) && sample(-1)
	}
}

// fill derives all of v from n, and leaves pointers nil.
func fill(v reflect.Value, n int) {
	switch plainFormOf(v.Type()) {
	case text:
		v.SetString(sampleStrings[max(n, 0)%len(sampleStrings)])
	case signed:
		v.SetInt(int64(n))
	case unsigned:
		v.SetUint(uint64(max(n, 0)))
	case boolean:
		v.SetBool(n%2 != 0)
	case instant:
		v.Set(reflect.ValueOf(time.Date(2000, time.January, n, 0, 0, 0, 0, time.UTC)).Convert(v.Type()))
	case hexadecimal:
		for i := range v.Len() {
			fill(v.Index(i), n*(i+1))
		}
	case composite:
		for _, member := range membersOf(v.Type()) {
			fill(memberOf(v, member), n)
		}
	default:
	}
}

// memberOf can be set and have its methods called, even if the field is not exported.
func memberOf(v reflect.Value, member reflect.StructField) reflect.Value {
	return reflect.NewAt(member.Type, unsafe.Add(v.Addr().UnsafePointer(), member.Offset)).Elem()
}
