package codec_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/codec"
)

type product struct {
	ID          int64     `json:"id"`
	SKU         string    `json:"sku"`
	Name        string    `json:"name"`
	Description string    `json:"description,omitempty"`
	Price       int64     `json:"price"`
	Stock       int       `json:"stock"`
	Active      bool      `json:"active"`
	Rating      float64   `json:"rating"`
	Tags        []string  `json:"tags"`
	Updated     time.Time `json:"updated"`
}

func sampleProduct() product {
	return product{
		ID: 123456, SKU: "SKU-123456", Name: "A product name here", Description: strings.Repeat("d", 120),
		Price: 12000, Stock: 5, Active: true, Rating: 4.5, Tags: []string{"aaa", "bbb", "ccc"},
		Updated: time.Date(2025, 3, 4, 5, 6, 7, 8, time.UTC),
	}
}

type category struct {
	Name     string               `json:"name"`
	Children []category           `json:"children,omitzero"`
	Parent   *category            `json:"parent,omitempty"`
	Related  map[string]*category `json:"related"`
}

type tree map[string]tree

// status has a text for display that does not tell unknown values apart.
type status int

func (s status) MarshalText() ([]byte, error) {
	if s == 1 {
		return []byte("live"), nil
	}
	return []byte("draft"), nil
}

func (s *status) UnmarshalText(text []byte) error {
	if string(text) == "live" {
		*s = 1
	}
	return nil
}

// token keeps its data private, and trusts its input.
type token struct{ kind, id byte }

func (t token) MarshalBinary() ([]byte, error) {
	if t.kind == 0xff {
		return nil, errRevoked
	}
	return []byte{t.kind, t.id}, nil
}

func (t *token) UnmarshalBinary(data []byte) error {
	t.kind, t.id = data[0], data[1]
	return nil
}

var errRevoked = errors.New("revoked")

type constructor[V any] func() (codec.Codec[V], error)

func open[V any](tb testing.TB, newCodec constructor[V]) codec.Codec[V] {
	tb.Helper()
	c, err := newCodec()
	require.NoError(tb, err)
	return c
}

func roundTrip[V any](t require.TestingT, c codec.Codec[V], value V) V {
	data, err := c.Encode(value)
	require.NoError(t, err)
	decoded, err := c.Decode(data)
	require.NoError(t, err)
	return decoded
}

func requireKept[V any](t *testing.T, newCodec constructor[V], values ...V) {
	t.Helper()
	c := open(t, newCodec)
	for _, value := range values {
		requireBecomes(t, c, value, value)
	}
}

func keptByBoth[V any](t *testing.T, values ...V) {
	t.Helper()
	requireKept(t, codec.Default[V], values...)
	requireKept(t, codec.JSON[V], values...)
}

func bothCodecs[V any](t *testing.T) []codec.Codec[V] {
	t.Helper()
	return []codec.Codec[V]{open(t, codec.Default[V]), open(t, codec.JSON[V])}
}

// requireBecomes checks that a hit and a miss of value are both want.
func requireBecomes[V any](t *testing.T, c codec.Codec[V], value, want V) {
	t.Helper()
	require.Equal(t, want, roundTrip(t, c, value))
	require.Equal(t, want, c.Clone(value))
}

func requireRefused[V any](t *testing.T, newCodec constructor[V], mentions ...string) {
	t.Helper()
	_, err := newCodec()
	require.ErrorIs(t, err, codec.ErrUnsupportedType)
	for _, text := range mentions {
		require.ErrorContains(t, err, text)
	}
}

func requireUnencodable[V any](t *testing.T, newCodec constructor[V], value V, mention string) {
	t.Helper()
	_, err := open(t, newCodec).Encode(value)
	require.ErrorContains(t, err, mention)
	require.ErrorAs(t, err, new(*codec.ValueError))
}
