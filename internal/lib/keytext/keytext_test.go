package keytext_test

import (
	"errors"
	"flag"
	"math"
	"math/big"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fencecache/fencecache/internal/lib/keytext"
)

// TestMain fixes the seed, unless -rapid.seed is given.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type tier int

var errNoTier = errors.New("no such tier")

func (t *tier) MarshalText() ([]byte, error) {
	if *t < 0 {
		return nil, errNoTier
	}
	return []byte("tier:" + strconv.Itoa(int(*t))), nil
}

type day struct{ time.Time }

func (d day) MarshalText() ([]byte, error) { return []byte(d.Format(time.DateOnly)), nil }

type tenantKey struct {
	Tenant, name string
	ID           int64
}

// textOf appends to a prefix that must not be escaped.
func textOf[K comparable](t require.TestingT, key K) string {
	appendText, err := keytext.For[K]()
	require.NoError(t, err)
	text, err := appendText([]byte(`:\`), key)
	require.NoError(t, err)
	rest, ok := strings.CutPrefix(string(text), `:\`)
	require.True(t, ok)
	return rest
}

// A change to one of these texts strands stored entries and invalidations.
func TestGoldenTexts(t *testing.T) {
	const idText = "6ba7b810-9dad-11d1-80b4-00c04fd430c8"
	id := uuid.MustParse(idText)
	noon := time.Date(2025, 1, 2, 13, 0, 0, 500, time.FixedZone("", 3600))
	type nested struct {
		tenantKey
		_     int
		level tier
		Flags [2]bool
	}
	type promoted struct {
		uuid.UUID
		Page int
	}
	type stamped struct{ time.Time }

	for _, golden := range [][2]string{
		{"42", textOf(t, int64(42))},
		{"42", textOf(t, "42")},
		{"-128", textOf(t, int8(math.MinInt8))},
		{"-2", textOf(t, int16(-2))},
		{"4294967295", textOf(t, uint32(math.MaxUint32))},
		{"-9223372036854775808", textOf(t, int64(math.MinInt64))},
		{"18446744073709551615", textOf(t, uint64(math.MaxUint64))},
		{"a:b\\\xff", textOf(t, "a:b\\\xff")},
		{"true", textOf(t, true)},
		{"00ab", textOf(t, [2]byte{0, 0xab})},
		{idText, textOf(t, id)},
		{"::1", textOf(t, netip.IPv6Loopback())},
		{"tier:2", textOf(t, tier(2))},
		{"2025-01-02T12:00:00.0000005Z", textOf(t, noon)},
		{`2025-01-02T12\:00\:00.0000005Z`, textOf(t, stamped{noon})},
		{"2025-01-02", textOf(t, day{noon})},
		{"", textOf(t, struct{}{})},
		{`a\:b:\\:7`, textOf(t, tenantKey{"a:b", `\`, 7})},
		{`a::1:tier\:3:true:false`, textOf(t, nested{tenantKey: tenantKey{"a", "", 1}, level: 3, Flags: [2]bool{true}})},
		{idText + ":2", textOf(t, promoted{id, 2})},
		{`a\:b:\\:7`, keytext.Join("a:b", `\`, "7")},
	} {
		assert.Equal(t, golden[0], golden[1])
	}
}

func TestStructTextIsTheJoinOfItsEscapedFields(t *testing.T) {
	escaper := strings.NewReplacer(`\`, `\\`, `:`, `\:`)
	field := rapid.StringOf(rapid.SampledFrom([]rune(`a:\é`)))
	rapid.Check(t, func(t *rapid.T) {
		key := tenantKey{field.Draw(t, "tenant"), field.Draw(t, "name"), rapid.Int64().Draw(t, "id")}
		id := strconv.FormatInt(key.ID, 10)
		want := escaper.Replace(key.Tenant) + ":" + escaper.Replace(key.name) + ":" + id
		require.Equal(t, want, textOf(t, key))
		require.Equal(t, want, keytext.Join(key.Tenant, key.name, id))
	})
}

func refusal[K comparable]() error {
	_, err := keytext.For[K]()
	return err
}

func TestKeysWithNoStableTextAreRefused(t *testing.T) {
	type place struct{ Lat float64 }
	type search struct{ Near [1]place }
	require.ErrorContains(t, refusal[search](), "search.Near[0].Lat")
	require.ErrorContains(t, refusal[*uuid.UUID](), "ptr")
	require.ErrorContains(t, refusal[any](), "interface")
	require.ErrorContains(t, refusal[chan int](), "chan")
	require.ErrorContains(t, refusal[struct {
		*big.Int
		Page int
	}](), ".Int")
}

func TestMarshalErrorIsReturned(t *testing.T) {
	appendText, err := keytext.For[tier]()
	require.NoError(t, err)
	_, err = appendText(nil, -1)
	require.ErrorIs(t, err, errNoTier)
}

func appender[K comparable](tb testing.TB, key K) func() {
	tb.Helper()
	appendText, err := keytext.For[K]()
	require.NoError(tb, err)
	buffer := make([]byte, 0, 128)
	return func() { _, _ = appendText(buffer, key) }
}

func TestPlainKeysDoNotAllocate(t *testing.T) {
	require.Zero(t, testing.AllocsPerRun(10, appender(t, int64(123456))))
	require.Zero(t, testing.AllocsPerRun(10, appender(t, "a:b")))
	require.Zero(t, testing.AllocsPerRun(10, appender(t, tenantKey{"a:b", "c", 1})))
	require.Zero(t, testing.AllocsPerRun(10, appender(t, time.Now())))
}

func BenchmarkAppend(b *testing.B) {
	for name, run := range map[string]func(){
		"int64": appender(b, int64(123456)), "string": appender(b, "product-123456"),
		"struct": appender(b, tenantKey{"acme", "shoes", 123456}), "uuid": appender(b, uuid.New()),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}
