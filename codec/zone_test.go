package codec_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/codec"
)

func zone(tb testing.TB, name string) *time.Location {
	tb.Helper()
	loc, err := time.LoadLocation(name)
	require.NoError(tb, err)
	return loc
}

// setLocal makes the test stand for a pod in another zone.
func setLocal(t *testing.T, loc *time.Location) {
	t.Helper()
	before := time.Local
	time.Local = loc
	t.Cleanup(func() { time.Local = before })
}

// madeUpZone has rules that no zone of the tz database has: it moves from UTC to +01:00 in 2033.
func madeUpZone(t *testing.T, name string) *time.Location {
	t.Helper()
	data := append([]byte("TZif"), make([]byte, 16)...)
	for _, word := range []uint32{0, 0, 0, 1, 2, 4, 2_000_000_000} {
		data = binary.BigEndian.AppendUint32(data, word)
	}
	loc, err := time.LoadLocationFromTZData(name, append(data, "\x01"+"\x00\x00\x00\x00\x00\x00"+"\x00\x00\x0e\x10\x00\x00"+"XYZ\x00"...))
	require.NoError(t, err)
	return loc
}

// calendar shows a time, and what arithmetic across clock changes makes of it.
func calendar(t time.Time) string {
	return t.String() + " | " + t.AddDate(0, 6, 0).String() + " | " + t.AddDate(20, 0, 0).String()
}

var winter, summer = time.Date(2025, 1, 15, 9, 0, 0, 1, time.UTC), time.Date(2025, 7, 15, 9, 0, 0, 0, time.UTC)

// stamp hands its time to a marshaler that keeps only the offset.
type stamp struct{ at time.Time }

func (s stamp) MarshalText() ([]byte, error)     { return s.at.MarshalText() }
func (s *stamp) UnmarshalText(text []byte) error { return s.at.UnmarshalText(text) }

// seconds drops the offset too, and comes back in the reader's zone.
type seconds struct{ at time.Time }

func (s seconds) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, s.at.Unix(), 10), nil }

func (s *seconds) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 64)
	s.at = time.Unix(n, 0)
	return err
}

// timeRoute is one of the ways in which a time is stored.
type timeRoute struct {
	encode func(time.Time) ([]byte, error)
	decode func([]byte) (time.Time, error)
}

func timeRoutes(t *testing.T) (routes []timeRoute) {
	t.Helper()
	for _, c := range bothCodecs[time.Time](t) {
		routes = append(routes, timeRoute{c.Encode, c.Decode})
	}
	for _, c := range bothCodecs[map[string]stamp](t) {
		routes = append(routes, timeRoute{
			func(at time.Time) ([]byte, error) { return c.Encode(map[string]stamp{"k": {at}, "zero": {}}) },
			func(data []byte) (time.Time, error) {
				stamps, err := c.Decode(data)
				return stamps["k"].at, err
			},
		})
	}
	return routes
}

func TestTimesKeepTheirZoneBetweenAnyTwoPods(t *testing.T) {
	locals := []*time.Location{time.Local, time.FixedZone("UTC", 0), zone(t, "Europe/Lisbon"), zone(t, "America/New_York")}
	zones := append([]*time.Location{
		time.UTC, zone(t, "Europe/Lisbon"), zone(t, "Etc/UTC"), zone(t, "America/Argentina/Buenos_Aires"),
		time.FixedZone("", 0), time.FixedZone("", 3600), time.FixedZone("", -4980), time.FixedZone("Europe/Lisbon", 3600),
	}, locals...)
	for _, route := range timeRoutes(t) {
		for _, writer := range locals {
			for _, reader := range locals {
				for _, loc := range zones {
					for _, at := range []time.Time{winter.In(loc), summer.In(loc)} {
						setLocal(t, writer)
						data, err := route.encode(at)
						require.NoError(t, err)
						setLocal(t, reader)
						got, err := route.decode(data)
						require.NoError(t, err)
						require.Equal(t, calendar(at), calendar(got), "from %s to %s", writer, reader)
					}
				}
			}
		}
	}
}

func TestNowIsTheSameOnHitsAndMisses(t *testing.T) {
	for _, local := range []*time.Location{time.Local, time.UTC, time.FixedZone("UTC", 0), zone(t, "Europe/Lisbon")} {
		setLocal(t, local)
		now := time.Now()
		for _, c := range bothCodecs[time.Time](t) {
			require.Equal(t, c.Clone(now), roundTrip(t, c, now))
			require.Equal(t, calendar(now.Round(0)), calendar(c.Clone(now)))
		}
		for _, c := range bothCodecs[stamp](t) {
			require.Equal(t, c.Clone(stamp{now}), roundTrip(t, c, stamp{now}))
		}
	}
}

func TestLocalZoneWithoutANameOpensOnlyWhereItIsLocal(t *testing.T) {
	for _, route := range timeRoutes(t) {
		setLocal(t, madeUpZone(t, "Local"))
		data, err := route.encode(winter.Local())
		require.NoError(t, err)

		setLocal(t, madeUpZone(t, "Local"))
		got, err := route.decode(data)
		require.NoError(t, err)
		require.Same(t, time.Local, got.Location())

		setLocal(t, zone(t, "Europe/Lisbon"))
		_, err = route.decode(data)
		require.ErrorContains(t, err, "zone")
	}
}

func TestZoneThatOthersCannotLoadFailsEncode(t *testing.T) {
	for _, route := range timeRoutes(t) {
		for _, loc := range []*time.Location{
			madeUpZone(t, "Nowhere"), madeUpZone(t, "Europe/Lisbon"), time.FixedZone(strings.Repeat("x", 100), 0),
		} {
			_, err := route.encode(winter.In(loc))
			require.ErrorContains(t, err, "could not load")
		}
	}
}

func TestStoredZoneThatCannotBeLoadedFailsDecode(t *testing.T) {
	c := open(t, codec.JSON[time.Time])
	for _, id := range []string{"Mars/Olympus", "Asia/Tokyo", "Local", "localtime", "", "../UTC", "/etc/localtime", "Europe", "~#1"} {
		zones, err := json.Marshal(map[string][]string{id: {"2025-01-15T09:00:00Z"}})
		require.NoError(t, err)
		_, err = c.Decode(append([]byte(`"2025-01-15T09:00:00Z"`+"\n"), zones...))
		require.ErrorContains(t, err, "zone", id)
	}

	binaryCodec := open(t, codec.Default[time.Time])
	data, err := binaryCodec.Encode(winter.In(zone(t, "Europe/Lisbon")))
	require.NoError(t, err)
	_, err = binaryCodec.Decode(bytes.Replace(data, []byte("Lisbon"), []byte("Lisboa"), 1))
	require.ErrorContains(t, err, "time/tzdata")
}

func TestMarshalerThatMovesATimeIsNoticed(t *testing.T) {
	for _, c := range bothCodecs[seconds](t) {
		setLocal(t, time.FixedZone("UTC", 0))
		_, err := c.Encode(seconds{summer.In(zone(t, "Europe/Lisbon"))})
		require.ErrorContains(t, err, "seconds.at does not come back equal")

		requireBecomes(t, c, seconds{summer}, seconds{summer})
		data, err := c.Encode(seconds{summer})
		require.NoError(t, err)
		setLocal(t, zone(t, "Europe/Lisbon"))
		_, err = c.Decode(data)
		require.ErrorContains(t, err, "another offset")
	}
}

func TestTimesThatJSONWritesAlikeFailEncode(t *testing.T) {
	both := []time.Time{winter, winter.In(zone(t, "Europe/Lisbon"))}
	requireUnencodable(t, codec.JSON[[]time.Time], both, "two zones")
	keeps(t, both)
}

func TestZoneGolden(t *testing.T) {
	at := time.Unix(1752570000, 0).In(zone(t, "Europe/Lisbon"))
	const untagged = "500000000068761890" + "00000000" + "00000e10"
	data, err := open(t, codec.Default[time.Time]).Encode(at)
	require.NoError(t, err)
	require.Equal(t, "dbf7"+hex.EncodeToString([]byte("Europe/"))+"dbf6"+hex.EncodeToString([]byte("Lisbon\x00"))+untagged, hex.EncodeToString(data))

	var skipped []byte
	require.NoError(t, cbor.Unmarshal(data, &skipped), "a reader that knows no zone ids")
	require.Equal(t, untagged[2:], hex.EncodeToString(skipped))

	data, err = open(t, codec.JSON[time.Time]).Encode(at)
	require.NoError(t, err)
	require.Equal(t, []string{`"2025-07-15T10:00:00+01:00"`, `{"Europe/Lisbon":["2025-07-15T10:00:00+01:00"]}`}, strings.Split(string(data), "\n"))

	setLocal(t, at.Location())
	data, err = hex.DecodeString(untagged)
	require.NoError(t, err)
	got, err := open(t, codec.Default[time.Time]).Decode(data)
	require.NoError(t, err)
	require.Equal(t, at, got, "an offset alone stands for the local zone")
}
