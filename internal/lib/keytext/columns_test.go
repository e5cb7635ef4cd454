package keytext_test

import (
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/keytext"
)

type (
	plainID      int64
	plainSlug    string
	namedEnum    int // Stored by its name.
	numberedEnum int // Stored by its number, and panics on an unknown one.
	sparseEnum   uint16
	foldedSlug   string
	strictEnum   string
	digest       [32]byte
	binaryUUID   [16]byte
	bareUUID     [16]byte
	wrappedSlug  struct{ slug string }
	prefixedID   struct{ uuid.UUID }
	shiftedID    struct{ plainID }
	viaPointer   struct{ id *int64 }
	date         time.Time
)

var enumNames = []string{"draft", "live"}

func (i plainID) Value() (driver.Value, error)      { return int64(i), nil }
func (i plainID) MarshalText() ([]byte, error)      { return strconv.AppendInt(nil, int64(i), 10), nil }
func (e namedEnum) Value() (driver.Value, error)    { return enumNames[e], nil }
func (e namedEnum) MarshalText() ([]byte, error)    { return []byte(enumNames[e]), nil }
func (e numberedEnum) MarshalText() ([]byte, error) { return []byte(enumNames[e]), nil }
func (s foldedSlug) Value() (driver.Value, error)   { return strings.ToLower(string(s)), nil }
func (d digest) Value() (driver.Value, error)       { return d[:], nil }
func (u binaryUUID) Value() (driver.Value, error)   { return u[:], nil }
func (u binaryUUID) MarshalText() ([]byte, error)   { return uuid.UUID(u).MarshalText() }
func (u bareUUID) Value() (driver.Value, error)     { return hex.EncodeToString(u[:]), nil }
func (s wrappedSlug) Value() (driver.Value, error)  { return s.slug, nil }
func (p prefixedID) MarshalText() ([]byte, error)   { return []byte("usr_" + p.String()), nil }
func (s shiftedID) Value() (driver.Value, error)    { return int64(s.plainID) * 2, nil }
func (p viaPointer) Value() (driver.Value, error)   { return *p.id, nil }
func (p viaPointer) MarshalText() ([]byte, error)   { return plainID(*p.id).MarshalText() }
func (d date) Value() (driver.Value, error)         { return time.Time(d), nil }

func (s *plainSlug) Value() (driver.Value, error) {
	return sql.NullString{String: string(*s), Valid: *s != ""}.Value()
}

func (e sparseEnum) MarshalText() ([]byte, error) {
	if e == 404 {
		return []byte("missing"), nil
	}
	return plainID(e).MarshalText()
}

func (e strictEnum) MarshalText() ([]byte, error) {
	if e != "" && e != "live" {
		return nil, errors.New("unknown")
	}
	return []byte(strings.ToUpper(string(e))), nil
}

func TestKeysWithTheTextOfTheirColumnsPass(t *testing.T) {
	type paged struct {
		uuid.UUID
		Page int
	}
	type mixed struct {
		Slug  wrappedSlug
		IDs   [2]plainID
		Valid bool
	}
	for name, check := range map[string]func() error{
		"int64":                    keytext.CheckColumns[int64],
		"struct":                   keytext.CheckColumns[tenantKey],
		"uuid":                     keytext.CheckColumns[uuid.UUID],
		"nullable uuid":            keytext.CheckColumns[uuid.NullUUID],
		"uuid stored as bytes":     keytext.CheckColumns[binaryUUID],
		"identity methods":         keytext.CheckColumns[plainID],
		"NULL when empty":          keytext.CheckColumns[plainSlug],
		"enum stored by name":      keytext.CheckColumns[namedEnum],
		"promoted Value":           keytext.CheckColumns[paged],
		"wrappers inside a struct": keytext.CheckColumns[mixed],
		"time":                     keytext.CheckColumns[time.Time],
		"time with Value":          keytext.CheckColumns[date],
		"address":                  keytext.CheckColumns[netip.Addr],
		"opaque marshaler":         keytext.CheckColumns[day],
		"bytes":                    keytext.CheckColumns[[20]byte],
		"bytes with Value":         keytext.CheckColumns[digest],
	} {
		assert.NoError(t, check(), name)
	}
}

func TestKeysWithAnotherTextThanTheirColumnsAreRefused(t *testing.T) {
	type definedNull sql.NullInt32
	type definedUUID uuid.UUID
	type embedded struct {
		sql.NullInt64
		Page int
	}
	type deep struct {
		Tenant string
		Inner  [1]struct{ state numberedEnum }
	}
	differs := func(part, key, column string) string {
		return part + " has the text `" + key + "` where its database column has `" + column + "`"
	}
	const bare, hyphenated = "0102030405060708090a0b0c0d0e0f10", "01020304-0506-0708-090a-0b0c0d0e0f10"
	for want, check := range map[string]func() error{
		differs("sql.NullInt64", "1:true", "1"):              keytext.CheckColumns[sql.NullInt64],
		differs("sql.Null[string]", "abc:true", "abc"):       keytext.CheckColumns[sql.Null[string]],
		differs("definedNull", "1:true", "1"):                keytext.CheckColumns[definedNull],
		differs("embedded.NullInt64", "1:true", "1"):         keytext.CheckColumns[embedded],
		differs("numberedEnum", "live", "1"):                 keytext.CheckColumns[numberedEnum],
		differs("deep.Inner[0].state", "live", "1"):          keytext.CheckColumns[deep],
		differs("tier", "tier:1", "1"):                       keytext.CheckColumns[tier],
		differs("sparseEnum", "missing", "404"):              keytext.CheckColumns[sparseEnum],
		differs("foldedSlug", "ABC", "abc"):                  keytext.CheckColumns[foldedSlug],
		differs("wrappedSlug", `a\:b\\c`, `a:b\c`):           keytext.CheckColumns[wrappedSlug],
		differs("shiftedID", "1", "2"):                       keytext.CheckColumns[shiftedID],
		differs("[16]uint8", bare, hyphenated):               keytext.CheckColumns[[16]byte],
		differs("definedUUID", bare, hyphenated):             keytext.CheckColumns[definedUUID],
		differs("bareUUID", bare, hyphenated):                keytext.CheckColumns[bareUUID],
		differs("prefixedID", "usr_"+hyphenated, hyphenated): keytext.CheckColumns[prefixedID],
		"strictEnum may have another text":                   keytext.CheckColumns[strictEnum],
		"viaPointer may have another text":                   keytext.CheckColumns[viaPointer],
	} {
		err := check()
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "key the region by the column's plain value")
	}
}

func TestCheckColumnsRefusesAKeyWithNoStableText(t *testing.T) {
	assert.ErrorContains(t, keytext.CheckColumns[sql.NullFloat64](), "no stable text")
}
