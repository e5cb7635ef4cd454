package codec_test

import (
	"encoding/json"
	"errors"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/codec"
)

// profile stores itself as JSON, which has no place for some of its data.
type profile struct {
	Name  string
	Hash  string `json:"-" cache:"keep"`
	Extra any
	Seen  time.Time
	Price decimal.Decimal
	Count *big.Int
	visit int
}

type bareProfile profile

func (p profile) MarshalJSON() ([]byte, error)       { return json.Marshal(bareProfile(p)) }
func (p *profile) UnmarshalJSON(data []byte) error   { return json.Unmarshal(data, (*bareProfile)(p)) }
func (p profile) MarshalBinary() ([]byte, error)     { return p.MarshalJSON() }
func (p *profile) UnmarshalBinary(data []byte) error { return p.UnmarshalJSON(data) }

type attributes map[string]any

func (a attributes) MarshalBinary() ([]byte, error)     { return json.Marshal(a) }
func (a *attributes) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, a) }

func requireUnencodableByBoth[V any](t *testing.T, value V, mention string) {
	t.Helper()
	requireUnencodable(t, codec.Default[V], value, mention)
	requireUnencodable(t, codec.JSON[V], value, mention)
}

func TestMarshalerThatLosesDataFailsEncode(t *testing.T) {
	requireUnencodableByBoth(t, profile{Hash: "h"}, "profile.Hash does not come back equal")
	requireUnencodableByBoth(t, profile{visit: 1}, "profile.visit does not")
	requireUnencodableByBoth(t, profile{Extra: int64(1<<53 + 1)}, "profile.Extra does not")
	requireUnencodable(t, codec.Default[attributes], attributes{"id": 7}, "attributes[] does not")

	lossy := profile{Hash: "h"}
	requireUnencodableByBoth(t, []*profile{nil, {}, &lossy}, ".Hash")
	requireUnencodableByBoth(t, map[string]profile{"a": lossy}, ".Hash")
	requireUnencodableByBoth(t, map[string][]profile{"a": {lossy}}, ".Hash")
	requireUnencodableByBoth(t, struct{ A, B profile }{B: lossy}, ".Hash")
}

func TestMarshalerThatKeepsDataIsAccepted(t *testing.T) {
	want := profile{
		Name: "a", Extra: map[string]any{"sizes": []any{1.5, nil}},
		Seen: time.Now(), Price: decimal.New(15, -1), Count: new(big.Int).Sub(big.NewInt(1), big.NewInt(1)),
	}
	for _, newCodec := range []constructor[map[string]profile]{codec.Default[map[string]profile], codec.JSON[map[string]profile]} {
		got := roundTrip(t, open(t, newCodec), map[string]profile{"k": want})["k"]
		require.Equal(t, want.Extra, got.Extra)
		require.True(t, want.Seen.Equal(got.Seen))
		require.Equal(t, "1.5", got.Price.String())
		require.Equal(t, "0", got.Count.String())
	}

	link, err := url.Parse("https://example.com/thé")
	require.NoError(t, err)
	require.Equal(t, "/thé", roundTrip(t, open(t, codec.Default[*url.URL]), link).Path)
	require.Equal(t, "192.0.2.1", roundTrip(t, open(t, codec.JSON[net.IP]), net.IP{192, 0, 2, 1}).String())
}

// amount keeps its data private, and rounds it.
type amount struct{ units *big.Int }

func (a amount) MarshalText() ([]byte, error) {
	return strconv.AppendInt(nil, a.units.Int64()/10_000*10_000, 10), nil
}

func (a *amount) UnmarshalText(text []byte) error {
	a.units = new(big.Int)
	return a.units.UnmarshalText(text)
}

func TestMarshalerOfPrivateFieldsIsChecked(t *testing.T) {
	requireUnencodableByBoth(t, amount{big.NewInt(1234567)}, "amount.units does not come back equal")
	keptByBoth(t, amount{big.NewInt(1230000)})
}

func TestWellKnownMarshalersThatCanLoseDataAreChecked(t *testing.T) {
	requireUnencodable(t, codec.JSON[decimal.Decimal], decimal.New(150, -2), "codec.Default")
	requireUnencodable(t, codec.Default[url.URL], url.URL{Host: "example.com", RawQuery: "a#b"}, "does not come back equal")
	requireUnencodable(t, codec.JSON[net.IP], net.IP{}, "does not come back equal")
	requireUnencodable(t, codec.JSON[netip.Prefix], netip.PrefixFrom(netip.IPv6Loopback(), 200), "does not come back equal")
	keptByBoth(t, netip.Prefix{}, netip.MustParsePrefix("192.0.2.1/24"))
	keptByBoth(t, netip.AddrPort{}, netip.MustParseAddrPort("[fe80::1%eth0]:80"))
}

func TestValueErrorQuotesNoData(t *testing.T) {
	_, err := open(t, codec.Default[[]token]).Encode([]token{{kind: 0xff}})
	described, ok := errors.AsType[*codec.ValueError](err)
	require.True(t, ok)
	require.Equal(t, "[]codec_test.token", described.Path)
	require.NotContains(t, described.Problem, errRevoked.Error())
}

// cat is cyclic in memory and a tree when stored.
type cat struct {
	Name   string
	Parent *cat `json:"-" cache:"keep"`
	Kids   []*cat
	Extra  any
}

type bareCat cat

func (c *cat) MarshalJSON() ([]byte, error) { return json.Marshal((*bareCat)(c)) }

func (c *cat) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*bareCat)(c))
	for _, kid := range c.Kids {
		kid.Parent = c
	}
	return err
}

func (c *cat) MarshalBinary() ([]byte, error)    { return c.MarshalJSON() }
func (c *cat) UnmarshalBinary(data []byte) error { return c.UnmarshalJSON(data) }

func TestCycleUnderAMarshalerIsKeptAndCloned(t *testing.T) {
	root := &cat{Name: "root"}
	root.Kids = []*cat{{Name: "a", Parent: root}, {Name: "b", Parent: root}}
	for _, newCodec := range []constructor[*cat]{codec.Default[*cat], codec.JSON[*cat]} {
		c := open(t, newCodec)
		for _, got := range []*cat{roundTrip(t, c, root), c.Clone(root)} {
			require.Equal(t, "b", got.Kids[1].Name)
			require.Same(t, got, got.Kids[1].Parent)
			require.NotSame(t, root, got)
			require.NotSame(t, root.Kids[1], got.Kids[1])
		}
		requireUnencodable(t, newCodec, root.Kids[0], "cat.Parent does not")
	}
}

func TestShapeHoldsTheStructureUnderAMarshaler(t *testing.T) {
	const home = "(github.com/fencecache/fencecache/codec_test."
	const fields = `profile){Name"":string,Hash"json:\"-\"":string,Extra"":interface,Seen"":(time.Time),` +
		`Price"":(github.com/shopspring/decimal.Decimal),Count"":*(math/big.Int),visit"":int}`
	require.Equal(t, []string{"cbor/1 Binary" + home + fields, "json/1 JSON" + home + fields}, shapes[profile](t))
	require.Equal(t, "cbor/1 Binary"+home+`cat){Name"":string,Parent"json:\"-\"":*`+home+`cat)^0,Kids"":[]*`+home+`cat)^0,Extra"":interface}`,
		shapes[cat](t)[0])
	require.Equal(t, "cbor/1 Binary(net/url.URL)", open(t, codec.Default[url.URL]).Shape())
}
