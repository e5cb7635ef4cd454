package conformance

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/internal/testrig/testlog"
)

func TestMissAndHitsAreEqualAndLackOmittedFields(t *testing.T) {
	type user struct {
		Seen   time.Time
		Tenant int64
		Hash   string `json:"-" cache:"-"`
	}
	asJSON, err := codec.JSON[user]()
	require.NoError(t, err)
	onTwo(t, func(t *testing.T, e *env) {
		for _, cfg := range []fencecache.RegionConfig[int64, user]{{}, {ReadOnly: true}, {Codec: asJSON}} {
			first, second := region(t, e.pod(), "user", cfg), region(t, e.pod(), "user", cfg)
			require.NoError(t, first.Invalidate(t.Context(), 1))
			load := gives(user{time.Now(), 7, "secret"})
			miss := fetchWith(t, first, 1, load)
			require.True(t, miss.Stored)
			require.Empty(t, miss.Value.Hash)
			require.EqualValues(t, 7, miss.Value.Tenant)
			require.NotContains(t, e.onlyEntry().text(), "secret")

			for _, r := range []*fencecache.Region[int64, user]{first, second, second} {
				hit := fetchWith(t, r, 1, load)
				require.NotEqual(t, fencecache.TierSource, hit.Tier)
				require.Equal(t, miss.Value, hit.Value)
			}
		}
	})
}

// roundedAmount keeps its data private, and its marshaler rounds it.
type roundedAmount struct{ units *int }

func (a roundedAmount) MarshalText() ([]byte, error) {
	return []byte(strconv.Itoa(*a.units / 10_000 * 10_000)), nil
}

func (a *roundedAmount) UnmarshalText(text []byte) error {
	units, err := strconv.Atoi(string(text))
	a.units = &units
	return err
}

func TestValueThatAHitWouldChangeIsReturnedUncached(t *testing.T) {
	type invoice struct {
		Total roundedAmount
		Extra map[string]any
	}
	onTwo(t, func(t *testing.T, e *env) {
		for field, value := range map[string]invoice{
			"invoice.Total.units": {Total: roundedAmount{new(1234567)}},
			"invoice.Extra[]":     {Total: roundedAmount{new(0)}, Extra: map[string]any{"k": new(1234567)}},
		} {
			log := testlog.New(t)
			r := region(t, e.pod(logTo(log)), "invoice", fencecache.RegionConfig[int64, invoice]{})
			for range 2 {
				got := fetchWith(t, r, 1, gives(value))
				require.Equal(t, value, got.Value)
				require.Equal(t, fencecache.TierSource, got.Tier)
				require.Equal(t, fencecache.FillUnencodable, got.Fill)
			}
			require.Contains(t, log.String(), field)
			require.NotContains(t, log.String(), "1234567")
		}
	})
}
