package codec_test

import (
	"encoding/json"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/codec"
)

func refusedByBoth[V any](t *testing.T, mentions ...string) {
	t.Helper()
	requireRefused(t, codec.Default[V], mentions...)
	requireRefused(t, codec.JSON[V], mentions...)
}

type account struct {
	Name string
	Hash string `json:"-"`
}

// sealed hides a value behind a marshaler.
type sealed[T any] struct{ inner T }

func (s sealed[T]) MarshalText() ([]byte, error)     { return json.Marshal(s.inner) }
func (s *sealed[T]) UnmarshalText(text []byte) error { return json.Unmarshal(text, &s.inner) }

func TestHiddenFieldNeedsAChoice(t *testing.T) {
	refusedByBoth[account](t, "account.Hash", `cache:"-"`, `cache:"keep"`)
	refusedByBoth[map[string][]*account](t, "[][].Hash")
	refusedByBoth[struct{ account }](t, ".account.Hash")
	refusedByBoth[sealed[account]](t, ".inner.Hash")
	refusedByBoth[struct {
		Owner *account `json:"-" cache:"keep"`
	}](t, ".Owner.Hash")
	refusedByBoth[struct {
		Kept  account `cache:"keepall"`
		Other account
	}](t, ".Other.Hash")
	refusedByBoth[struct {
		A int `cache:"omit"`
	}](t, ".A", `unknown tag cache:"omit"`)

	keeps(t, struct {
		Owners []account `cache:"keepall"`
		Marker struct{}  `json:"-"`
	}{Owners: []account{{"a", "h"}}})
}

type session struct {
	sync.Mutex `cache:"-"`
	User       string
	Token      string   `cache:"-"`
	Owner      *account `json:"-" cache:"-"`
	Done       chan int `json:"-" cache:"-"`
	onClose    func()   `cache:"-"`
}

func requireOmitted[V any](t *testing.T, value, want V) {
	t.Helper()
	for _, c := range bothCodecs[V](t) {
		requireBecomes(t, c, value, want)
		data, err := c.Encode(value)
		require.NoError(t, err)
		require.NotContains(t, string(data), "secret")
	}
}

func TestOmittedFieldIsInNeitherHitsNorMisses(t *testing.T) {
	full := &session{User: "a", Token: "secret", Owner: &account{Hash: "secret"}, Done: make(chan int), onClose: func() {}}
	requireOmitted(t, full, &session{User: "a"})
	requireOmitted(t, map[int][]*session{1: {full}}, map[int][]*session{1: {{User: "a"}}})
	requireOmitted(t, sealed[*session]{full}, sealed[*session]{&session{User: "a"}})
	require.Equal(t, "secret", full.Token, "the loader's value is not changed")
	require.Equal(t, open(t, codec.Default[struct{ User string }]).Shape(), open(t, codec.Default[session]).Shape())
}

// word counts its letters when it is read.
type word struct {
	text    string
	letters int `cache:"-"`
}

func (w word) MarshalText() ([]byte, error) { return []byte(w.text), nil }

func (w *word) UnmarshalText(text []byte) error {
	*w = word{string(text), len(text)}
	return nil
}

func TestOmittedFieldStaysZeroAfterAnUnmarshaler(t *testing.T) {
	requireOmitted(t, word{"abc", 3}, word{text: "abc"})
}

func TestOmittedFieldIsRefusedWhereItCannotBeLeftOut(t *testing.T) {
	refusedByBoth[map[word]int](t, "[key]", "two keys")
	requireRefused(t, codec.JSON[struct {
		F func() `cache:"-"`
	}], ".F", `add json:"-"`)
	requireRefused(t, codec.JSON[struct {
		point `cache:"-"`
	}], ".point", `add json:"-"`)
	requireRefused(t, codec.JSON[struct {
		A int `json:"B" cache:"-"`
		B int
	}], ".B", "shares")
}

func TestKeepTagsLeaveTheShapeAsItIs(t *testing.T) {
	type plain = struct {
		A int `json:"a" db:"a"`
		B int `json:"b" db:"b"`
		C int `json:"c" db:"c"`
	}
	type kept = struct {
		A int `cache:"keep" json:"a" db:"a"`
		B int `json:"b" cache:"keepall" db:"b"`
		C int `json:"c" db:"c" cache:"keep"`
	}
	require.Equal(t, shapes[plain](t), shapes[kept](t))
	require.Equal(t, shapes[sealed[plain]](t), shapes[sealed[kept]](t))
	require.Equal(t, codec.ShapeOf[plain](), codec.ShapeOf[kept]())
}
