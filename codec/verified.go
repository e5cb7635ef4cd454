package codec

import (
	"bytes"
	"net"
	"net/url"
	"reflect"
	"slices"
	"unsafe"

	"github.com/fencecache/fencecache/internal/lib/values"
)

// exactMarshalers lists the marshalers whose source shows that they keep every
// value, and so need no check. Decimal's text is not one: it drops trailing
// zeros, and with them the exponent.
var exactMarshalers = map[string][]*methodPair{
	"math/big.Int":                          {textMethods, jsonMethods},
	"math/big.Rat":                          {textMethods},
	"net/netip.Addr":                        {binaryMethods},
	"net/netip.AddrPort":                    {binaryMethods},
	"net/netip.Prefix":                      {binaryMethods},
	"github.com/shopspring/decimal.Decimal": {binaryMethods},
}

func (m *methodPair) isExactFor(t reflect.Type) bool {
	return slices.Contains(exactMarshalers[fullName(t)], m)
}

var (
	urlType = reflect.TypeFor[url.URL]()
	ipType  = reflect.TypeFor[net.IP]()
)

// sameValue compares addressable values of the types that have several forms of
// one value in memory. For other types, known is false.
func sameValue(a, b reflect.Value) (same, known bool) {
	t := a.Type()
	switch p, q := a.Addr().UnsafePointer(), b.Addr().UnsafePointer(); {
	case t == ipType:
		return (*net.IP)(p).Equal(*(*net.IP)(q)) && a.IsNil() == b.IsNil(), true
	case t.Kind() != reflect.Struct:
		return false, false
	case t.ConvertibleTo(urlType):
		return reflect.DeepEqual(escapedURL(p), escapedURL(q)), true
	}
	exact := exactMarshalers[fullName(t)]
	if exact == nil {
		return false, false
	}
	first, errA := exact[0].marshal(a.Addr())
	second, errB := exact[0].marshal(b.Addr())
	return errA == nil && errB == nil && bytes.Equal(first, second), true
}

// escapedURL replaces the hints of a URL with what they stand for.
func escapedURL(p unsafe.Pointer) url.URL {
	u := *(*url.URL)(p)
	u.RawPath, u.RawFragment = u.EscapedPath(), u.EscapedFragment()
	return u
}

// isPlainData reports whether the unexported fields of a struct are known to be
// no more than its value, so that they can be stored as exported ones are. That
// holds for url.Userinfo, and for a JSON column built as GORM's JSONType is.
func isPlainData(t reflect.Type) bool {
	if t == reflect.TypeFor[url.Userinfo]() {
		return true
	}
	if t.NumField() != 1 || !values.Implements[interface{ GormDataType() string }](t) || !jsonMethods.marshals(t) {
		return false
	}
	getter, ok := t.MethodByName("Data")
	return ok && getter.Type.NumOut() == 1 && getter.Type.Out(0) == t.Field(0).Type
}
