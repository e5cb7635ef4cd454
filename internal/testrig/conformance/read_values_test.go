package conformance

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// readFromEveryTier loads a key once, and shows check each result up to a second local hit.
func readFromEveryTier[V any](t *testing.T, r *fencecache.Region[string, V], key string, value V, loadErr error, check func(fencecache.Result[V], error)) {
	t.Helper()
	var loads int
	var seen [3]int
	poll.Await(t, "the key is served from memory", func() bool {
		for range 4 {
			got, err := r.Fetch(t.Context(), key, func(context.Context, string) (V, error) {
				loads++
				return value, loadErr
			})
			check(got, err)
			seen[got.Tier]++
		}
		return seen[fencecache.TierLocal] > 1
	})
	require.Equal(t, 1, loads, key)
	require.Positive(t, seen[fencecache.TierRedis], key)
}

func mustRoundTrip[V any](t *testing.T, client *fencecache.Client, values ...V) {
	t.Helper()
	r := region(t, client, "value", fencecache.RegionConfig[string, V]{})
	for i, value := range values {
		readFromEveryTier(t, r, fmt.Sprintf("%T %d", value, i), value, nil, func(got fencecache.Result[V], err error) {
			require.NoError(t, err)
			require.Equal(t, value, got.Value, "from %v", got.Tier)
		})
	}
}

func TestNilEmptyAndNotFoundStayDistinct(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		client := e.pod()
		mustRoundTrip(t, client, nil, []byte{}, []byte("1|\x00;,\xff\r\n"))
		mustRoundTrip(t, client, "", "2|\xff")
		mustRoundTrip(t, client, nil, []int{}, []int{0})
		mustRoundTrip(t, client, nil, map[string]int{}, map[string]int{"": 0})
		mustRoundTrip(t, client, nil, &product{})
		mustRoundTrip(t, client, struct{}{})

		r := region(t, client, "value", fencecache.RegionConfig[string, []byte]{})
		readFromEveryTier(t, r, "absent", []byte("ignored"), fmt.Errorf("row 7: %w", fencecache.ErrNotFound), func(got fencecache.Result[[]byte], err error) {
			require.ErrorIs(t, err, fencecache.ErrNotFound)
			require.Nil(t, got.Value)
			require.Equal(t, got.Tier != fencecache.TierSource, got.Outcome == fencecache.OutcomeNegativeHit)
		})
	})
}

func TestDontCacheStoresNeitherAValueNorAnAbsence(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		db, r := pricedSource(), e.products(productConfig{})
		for id, want := range map[int64]error{1: nil, 2: fencecache.ErrNotFound} {
			for range 3 {
				got, err := r.Fetch(t.Context(), id, func(ctx context.Context, id int64) (product, error) {
					fencecache.DontCache(ctx)
					return db.load(ctx, id)
				})
				require.ErrorIs(t, err, want)
				require.Equal(t, fencecache.FillDeclined, got.Fill)
				require.False(t, got.Stored)
			}
			require.Empty(t, e.productEntry(id).envelope().Body)
		}
		require.EqualValues(t, 6, db.loads.Load())
		require.True(t, fetch(t, r, 1, db).Stored, "the next load decides for itself")
	})
}

func TestAnOversizeValueIsReturnedUncachedAndReported(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		const limit = 1 << 20
		client := e.pod()
		r := region(t, client, "product", fencecache.RegionConfig[int, string]{MaxValueBytes: limit})
		for _, c := range []struct {
			size int
			fill fencecache.FillOutcome
		}{{limit, fencecache.FillStored}, {limit, fencecache.FillNone}, {limit + 1, fencecache.FillTooLarge}, {limit + 1, fencecache.FillTooLarge}} {
			got, err := r.Fetch(t.Context(), c.size, func(_ context.Context, size int) (string, error) { return strings.Repeat("x", size), nil })
			require.NoError(t, err)
			require.Equal(t, c.size, strings.Count(got.Value, "x"))
			require.Equal(t, c.fill, got.Fill)
		}
		require.EqualValues(t, 2, productStats(client).Fills[fencecache.FillTooLarge])
		require.Empty(t, e.productEntry(limit+1).envelope().Body)
	})
}

func TestChangingAResultChangesNobodyElses(t *testing.T) {
	type cart struct {
		Items  []string
		Counts map[string]*int
	}
	build := func() *cart { return &cart{Items: []string{"tea"}, Counts: map[string]*int{"tea": new(1)}} }
	onTwo(t, func(t *testing.T, e *env) {
		spoil := func(got *cart, err error) {
			require.NoError(t, err)
			require.Equal(t, build(), got)
			got.Items[0], got.Counts["more"] = "spoilt", nil
			*got.Counts["tea"]++
		}
		client := e.pod()
		r, loaded := region(t, client, "cart", fencecache.RegionConfig[string, *cart]{}), build()
		readFromEveryTier(t, r, "key", loaded, nil, func(got fencecache.Result[*cart], err error) { spoil(got.Value, err) })
		spoil(loaded, nil)
		for range 10 {
			spoil(r.GetOrLoad(t.Context(), "key", func(context.Context, string) (*cart, error) { return nil, errSourceFailed }))
		}

		raw := region(t, client, "bytes", fencecache.RegionConfig[string, []byte]{})
		readFromEveryTier(t, raw, "key", []byte("abc"), nil, func(got fencecache.Result[[]byte], err error) {
			require.NoError(t, err)
			require.Equal(t, "abc", string(got.Value))
			clear(got.Value)
		})
	})
}

func TestAnOmittedFieldIsLeftOutOfAValueThatCannotBeStored(t *testing.T) {
	type user struct {
		Hash string `cache:"-"`
		Meta map[string]any
		Boss *user
	}
	onOne(t, func(t *testing.T, e *env) {
		r := region(t, e.pod(), "user", fencecache.RegionConfig[int64, *user]{})
		odd, ownBoss := &user{Hash: "secret", Meta: map[string]any{"plan": product{ID: 7}}}, &user{Hash: "secret"}
		ownBoss.Boss = ownBoss
		for _, loaded := range []*user{odd, ownBoss} {
			got := fetchWith(t, r, 1, gives(loaded))
			require.Equal(t, fencecache.FillUnencodable, got.Fill)
			require.Empty(t, got.Value.Hash)
			require.Equal(t, loaded.Meta, got.Value.Meta)
			require.Equal(t, "secret", loaded.Hash, "the loader's own value is not changed")
		}
	})
}

// money points into a table of currencies, so that amounts can be compared with ==.
type money struct {
	cents    int64
	currency *string
}

var currencies = map[string]*string{"EUR": new("EUR")}

func (m money) MarshalText() ([]byte, error) { return fmt.Append(nil, m.cents, " ", *m.currency), nil }

func (m *money) UnmarshalText(text []byte) error {
	var code string
	_, err := fmt.Sscan(string(text), &m.cents, &code)
	m.currency = cmp.Or(currencies[code], &code)
	return err
}

func TestAPointerThatAnUnmarshalerSharesStaysTheSamePointer(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		client, unlisted := e.pod(), new("XXX")
		for _, readOnly := range []bool{false, true} {
			r := region(t, client, "price", fencecache.RegionConfig[string, []money]{ReadOnly: readOnly})
			readFromEveryTier(t, r, fmt.Sprint(readOnly), []money{{1, unlisted}, {150, currencies["EUR"]}}, nil, func(got fencecache.Result[[]money], err error) {
				require.NoError(t, err)
				require.NotSame(t, unlisted, got.Value[0].currency, "from %v", got.Tier)
				require.Same(t, currencies["EUR"], got.Value[1].currency, "from %v", got.Tier)
			})
		}
	})
}
