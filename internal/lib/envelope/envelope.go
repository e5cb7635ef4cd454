// Package envelope reads and writes the string stored under an entry's key:
//
//	schema|revision|generation|soft|hard|absent|nonce,since,keep,owner,leased;body
//
// lua/lib/envelope.lua reads the same text, and testdata/envelopes.json holds both to
// the same cases. docs/format.md explains each field.
package envelope

import (
	"errors"
	"strconv"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/nonce"
)

// Why Parse refuses a string.
var (
	ErrNewerSchema = errors.New("written under a newer schema")
	ErrBroken      = errors.New("not a schema 1 envelope")
)

// Kind is the absent field.
type Kind byte

// What an envelope holds.
const (
	Value       Kind = '0'
	Absence     Kind = '1'
	Placeholder Kind = '2' // left by a miss, or by an invalidation that keeps a floor
	Uncacheable Kind = '3' // a placeholder whose last load was not to be stored
)

// Millis is a time in epoch milliseconds on the Redis server's clock. Zero is unset.
type Millis = int64

const (
	maxSchemaDigits = 9
	maxTimeDigits   = 14 // what Lua prints exactly
)

// Revision is an optional source revision.
type Revision struct {
	N   int64
	Set bool
}

// Below reports whether both are set and r is the older.
func (r Revision) Below(floor Revision) bool { return r.Set && floor.Set && r.N < floor.N }

// Max returns the newer revision, or the one that is set.
func (r Revision) Max(other Revision) Revision {
	if !r.Set || r.Below(other) {
		return other
	}
	return r
}

// String is the revision in decimal, or empty.
func (r Revision) String() string {
	if !r.Set {
		return ""
	}
	return strconv.FormatInt(r.N, 10)
}

// Envelope is a parsed entry. Its strings point into the parsed text.
type Envelope struct {
	Revision   Revision // of the value; for other kinds, the floor
	Generation string
	Soft, Hard Millis
	Kind       Kind
	Since      Millis // no invalidation came after this time
	Keep       Millis // the key and its floor last at least until this time
	Owner      string // of the lease
	Leased     Millis // when the lease ends
	// Token is the text up to the lease. It tells this envelope from every
	// other, and stays the same while leases come and go.
	Token string
	Body  string
}

// FloorEnd is when the floor lapses once this envelope has been replaced.
func (e *Envelope) FloorEnd() Millis {
	if e.Kind == Value {
		return max(e.Keep, e.Hard)
	}
	return e.Keep
}

// Floor is the revision below which a fill is refused.
func (e *Envelope) Floor(now Millis) Revision {
	if e.Kind == Value || e.Keep > now {
		return e.Revision
	}
	return Revision{}
}

// Parse fills e from raw.
func (e *Envelope) Parse(raw string) error {
	s := scanner{rest: raw}
	if schema := s.word('|', false); schema != "1" {
		if !s.bad && schema != "" && schema[0] != '0' && len(schema) <= maxSchemaDigits && strings.Trim(schema, "0123456789") == "" {
			return ErrNewerSchema
		}
		return ErrBroken
	}
	e.Revision = s.revision('|')
	e.Generation = s.word('|', true)
	e.Soft, e.Hard = s.time('|', true), s.time('|', true)
	kind := s.word('|', false)
	s.word(',', true)
	e.Since, e.Keep = s.time(',', false), s.time(',', false)
	e.Token = raw[:len(raw)-len(s.rest)]
	e.Owner, e.Leased = s.word(',', false), s.time(';', false)
	e.Body = s.rest
	if s.bad || len(kind) != 1 || Kind(kind[0]) < Value || Kind(kind[0]) > Uncacheable {
		*e = Envelope{}
		return ErrBroken
	}
	e.Kind = Kind(kind[0])
	return nil
}

// AppendHead writes e up to its body, with a new nonce and no lease.
func (e *Envelope) AppendHead(dst []byte) []byte {
	dst = append(dst, "1|"...)
	if e.Revision.Set {
		dst = strconv.AppendInt(dst, e.Revision.N, 10)
	}
	dst = append(append(append(dst, '|'), e.Generation...), '|')
	dst = append(strconv.AppendInt(dst, e.Soft, 10), '|')
	dst = append(strconv.AppendInt(dst, e.Hard, 10), '|', byte(e.Kind), '|')
	dst = nonce.Append(dst)
	for _, optional := range [...]Millis{e.Since, e.Keep} {
		if dst = append(dst, ','); optional != 0 {
			dst = strconv.AppendInt(dst, optional, 10)
		}
	}
	return append(dst, ",,;"...)
}

type scanner struct {
	rest string
	bad  bool
}

// field takes the first n bytes, which must be followed by end.
func (s *scanner) field(n int, end byte, required bool) (field string) {
	if n == len(s.rest) || s.rest[n] != end || required && n == 0 {
		s.bad = true
		return ""
	}
	field, s.rest = s.rest[:n], s.rest[n+1:]
	return field
}

func (s *scanner) word(end byte, required bool) string {
	n := 0
	for rest := s.rest; n < len(rest) && inWord(rest[n]); {
		n++
	}
	return s.field(n, end, required)
}

func inWord(c byte) bool { return c|0x20-'a' <= 'z'-'a' || c-'0' <= 9 || c == '-' || c == '_' }

func (s *scanner) time(end byte, required bool) (t Millis) {
	n := 0
	for rest := s.rest; n < min(len(rest), maxTimeDigits) && rest[n]-'0' <= 9; n++ {
		t = t*10 + Millis(rest[n]-'0')
	}
	s.field(n, end, required)
	return t
}

// revision accepts only the canonical form, because Lua compares revisions as text.
func (s *scanner) revision(end byte) Revision {
	field := s.word(end, false)
	if field == "" {
		return Revision{}
	}
	n, err := strconv.ParseInt(field, 10, 64)
	var canonical [20]byte
	s.bad = s.bad || err != nil || string(strconv.AppendInt(canonical[:0], n, 10)) != field
	return Revision{N: n, Set: true}
}
