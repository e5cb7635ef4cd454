package conformance

import (
	"encoding/json"
	"math/big"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/codec"
	_ "github.com/fencecache/fencecache/codec/protocodec"
)

func TestTimeFromRedisKeepsItsZone(t *testing.T) {
	lisbon, err := time.LoadLocation("Europe/Lisbon")
	require.NoError(t, err)
	asJSON, err := codec.JSON[time.Time]()
	require.NoError(t, err)
	at := time.Date(2025, 3, 29, 9, 0, 0, 0, lisbon)
	onTwo(t, func(t *testing.T, e *env) {
		for _, cfg := range []fencecache.RegionConfig[int64, time.Time]{{}, {Codec: asJSON}} {
			require.Equal(t, "2025-03-30 09:00:00 +0100 WEST", readOnAnotherPod(e, cfg, at).AddDate(0, 0, 1).String())
		}
	})
}

func TestDocumentsAndDriverTypesComeBackFromRedis(t *testing.T) {
	type jsonMap map[string]any
	type row struct {
		Extra jsonMap
		ID    pgtype.UUID
		Price pgtype.Numeric
		Seen  pgtype.Timestamptz
		Tags  pgtype.Array[pgtype.Text]
	}
	value := row{
		Extra: jsonMap{"seats": json.Number("5"), "counts": []any{5, int64(5), 5.0, nil}, "none": []string{}},
		ID:    pgtype.UUID{Bytes: [16]byte{1}, Valid: true},
		Price: pgtype.Numeric{Int: big.NewInt(150), Exp: -2, Valid: true},
		Seen:  pgtype.Timestamptz{Time: time.Unix(1, 0), Valid: true},
		Tags:  pgtype.Array[pgtype.Text]{Elements: []pgtype.Text{{}, {String: "a", Valid: true}}, Valid: true},
	}
	onTwo(t, func(t *testing.T, e *env) {
		require.Equal(t, value, readOnAnotherPod(e, fencecache.RegionConfig[int64, row]{}, value))
	})
}

func TestMessagesInAStructComeBackFromRedis(t *testing.T) {
	type page struct{ Names []*wrapperspb.StringValue }
	onTwo(t, func(t *testing.T, e *env) {
		got := readOnAnotherPod(e, fencecache.RegionConfig[int64, page]{}, page{[]*wrapperspb.StringValue{wrapperspb.String("a"), nil}})
		require.Equal(t, "a", got.Names[0].GetValue())
		require.Nil(t, got.Names[1])
	})
}

func TestRegionRefusesAHiddenFieldWithoutACacheTag(t *testing.T) {
	type user struct {
		Hash string `json:"-"`
	}
	onOne(t, func(t *testing.T, e *env) {
		_, err := fencecache.NewRegion(e.pod(), "user", fencecache.RegionConfig[int64, user]{})
		require.ErrorIs(t, err, codec.ErrUnsupportedType)
		require.ErrorContains(t, err, `cache:"-" to leave it out or cache:"keep" to store it`)
	})
}
