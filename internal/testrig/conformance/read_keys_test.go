package conformance

import (
	"context"
	"math/big"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// requestBuffer hands out strings as Fiber and fasthttp do: the next request overwrites them.
type requestBuffer [5]byte

func (b *requestBuffer) param(text string) string {
	return unsafe.String(&b[0], copy(b[:], text))
}

type userKey struct {
	Tenant int
	Names  [1]string
}

func echoName(_ context.Context, key userKey) (string, error) { return "row of " + key.Names[0], nil }

func TestALocalCopyKeepsNoKeyThatItsCallerReuses(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := region(t, e.pod(), "user", fencecache.RegionConfig[userKey, string]{})
		var buffer requestBuffer
		poll.Await(t, "the key is served from memory", func() bool {
			fetchWith(t, r, userKey{Names: [1]string{buffer.param("alice")}}, echoName)
			return fetchWith(t, r, userKey{Names: [1]string{buffer.param("alice")}}, echoName).Tier == fencecache.TierLocal
		})
		buffer.param("mallo")
		got := fetchWith(t, r, userKey{Names: [1]string{"alice"}}, echoName)
		require.Equal(t, fencecache.TierLocal, got.Tier, "the copy is still under its own key")
		for i := range 2000 { // the near cache compares a few bits of the hash, and then the keys
			name := big.NewInt(int64(10_000 + i)).String()
			require.Equal(t, "row of "+name, fetchWith(t, r, userKey{Names: [1]string{buffer.param(name)}}, echoName).Value)
		}
	})
}

// accountID holds a pointer, as decimal and big.Int keys do.
type accountID struct{ n *big.Int }

func (id accountID) MarshalText() ([]byte, error) { return id.n.MarshalText() }

func (id *accountID) UnmarshalText(text []byte) error {
	id.n = new(big.Int)
	return id.n.UnmarshalText(text)
}

type accountKey struct {
	Name string
	ID   accountID
}

func TestALoadThatOutlivesItsCallerHasItsOwnKey(t *testing.T) {
	type accounts = fencecache.RegionConfig[accountKey, string]
	onTwo(t, func(t *testing.T, e *env) {
		for name, cfg := range map[string]accounts{
			"refresh": {BackgroundRefresh: true, SoftTTL: 10 * time.Millisecond, HardTTL: time.Hour},
			"shadow":  {ShadowRate: 1},
		} {
			r := region(t, e.pod(), name, cfg)
			var buffer requestBuffer
			key := accountKey{buffer.param("alice"), accountID{big.NewInt(7)}}
			_, err := r.GetOrLoad(t.Context(), key, func(context.Context, accountKey) (string, error) { return "first", nil })
			require.NoError(t, err)

			asked := make(chan string, 64)
			poll.Await(t, "a load has run behind its caller", func() bool {
				buffer.param("alice")
				key.ID.n.SetInt64(7)
				reused := make(chan struct{})
				defer close(reused)
				fetchWith(t, r, key, func(_ context.Context, key accountKey) (string, error) {
					<-reused
					asked <- key.Name + " " + key.ID.n.String()
					return "first", nil
				})
				buffer.param("mallo")
				key.ID.n.SetInt64(8)
				return len(asked) > 0
			})
			require.Equal(t, "alice 7", <-asked, name)
		}
	})
}

func TestASharedValueKeepsNoStringOfTheFirstCaller(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := region(t, e.pod(), "user", fencecache.RegionConfig[int, string]{MaxWaitersPerKey: 2})
		var buffer requestBuffer
		name, running, resume := buffer.param("alice"), make(chan struct{}), make(chan struct{})
		load := func(ctx context.Context, _ int) (string, error) {
			close(running)
			<-resume
			return name, ctx.Err()
		}
		got := make(chan string, 3)
		read := func() {
			value, _ := r.GetOrLoad(t.Context(), 1, load)
			got <- value
		}
		go read()
		mustArrive(t, running)
		go read()
		go read()
		require.Empty(t, mustArrive(t, got), "one is refused, so the other has joined")
		close(resume)
		values := []string{mustArrive(t, got), mustArrive(t, got)}
		buffer.param("mallo")
		require.ElementsMatch(t, []string{"mallo", "alice"}, values, "only the buffer's owner sees it change")
	})
}

func TestTargetsAndTokensKeepNoStringOfTheirCaller(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		var buffer requestBuffer
		targets := func(text string) []fencecache.Target {
			return []fencecache.Target{
				fencecache.KeyTarget(text, text), fencecache.BeforeTarget(text, text, 1), fencecache.TagTarget(text), fencecache.RegionTarget(text),
			}
		}
		kept, client := targets(buffer.param("alice")), e.pod()
		r := region(t, client, buffer.param("alice"), fencecache.RegionConfig[string, string]{})
		found, err := r.Adapter().Lookup(t.Context(), buffer.param("alice"))
		require.NoError(t, err)
		buffer.param("mallo")

		require.Equal(t, targets("alice"), kept)
		require.Equal(t, "alice", r.Name())
		require.Contains(t, client.Stats().Regions, "alice")
		outcome, err := r.Adapter().Record(t.Context(), found.Token, "row", adapter.OnlyIfAbsent)
		require.NoError(t, err)
		require.Equal(t, fencecache.FillStored, outcome)
	})
}

func TestEqualInstantsAreOneKey(t *testing.T) {
	utc := time.Date(2026, 3, 1, 7, 0, 0, 0, time.UTC)
	inZone := func(minutes int) time.Time { return utc.In(time.FixedZone("", minutes*60)) }
	onThree(t, func(t *testing.T, e *env) {
		client := e.pod()
		r := region(t, client, "slot", fencecache.RegionConfig[time.Time, []string]{Revision: func([]string) int64 { return 5 }})
		require.NoError(t, r.InvalidateBefore(t.Context(), utc, 5))
		keys := []time.Time{inZone(120), inZone(330), utc.Add(time.Hour)}
		var asked []time.Time
		var floor int64
		load := func(ctx context.Context, keys []time.Time) (map[time.Time][]string, error) {
			asked = append(asked, keys...)
			floor, _ = fencecache.Floor(ctx, utc)
			fencecache.SetKeyTTL(ctx, inZone(60).Add(time.Hour), 0)
			return map[time.Time][]string{utc: {"booked"}, utc.Add(time.Hour): {"held"}}, nil
		}
		rows, err := r.GetOrLoadMany(t.Context(), keys, load)
		require.NoError(t, err)
		require.Equal(t, map[time.Time][]string{keys[0]: {"booked"}, keys[1]: {"booked"}, keys[2]: {"held"}}, rows)
		require.NotSame(t, &rows[keys[0]][0], &rows[keys[1]][0])
		require.Equal(t, []time.Time{keys[0], keys[2]}, asked)
		require.EqualValues(t, 5, floor)
		require.EqualValues(t, 1, client.Stats().Regions["slot"].Fills[fencecache.FillDeclined])

		minutes := 0
		poll.Await(t, "a zone that was never read has a local hit", func() bool {
			var got fencecache.Result[[]string]
			for range 3 {
				minutes++
				got = fetchWith(t, r, inZone(minutes), func(context.Context, time.Time) ([]string, error) { return nil, errSourceFailed })
				require.Equal(t, []string{"booked"}, got.Value)
			}
			return got.Tier == fencecache.TierLocal
		})
	})
}

// email is one key in any letter case.
type email struct{ address string }

func (e email) MarshalText() ([]byte, error) { return []byte(strings.ToLower(e.address)), nil }

func TestKeysWithOneTextShareALoadAndCannotNest(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := region(t, e.pod(), "user", fencecache.RegionConfig[email, int]{LoadTimeout: time.Hour, DisableLease: true})
		_, err := r.GetOrLoad(t.Context(), email{"Ada@example.com"}, func(ctx context.Context, _ email) (int, error) {
			return r.GetOrLoad(ctx, email{"ADA@example.com"}, func(context.Context, email) (int, error) { return 1, nil })
		})
		require.ErrorIs(t, err, fencecache.ErrRecursiveLoad)

		rows, err := r.GetOrLoadMany(t.Context(), []email{{"Ada@example.com"}, {"ADA@example.com"}}, func(_ context.Context, keys []email) (map[email]int, error) {
			return map[email]int{{"ada@example.com"}: len(keys)}, nil
		})
		require.NoError(t, err)
		require.Equal(t, map[email]int{{"Ada@example.com"}: 1, {"ADA@example.com"}: 1}, rows)
	})
}

type uncopyableKey struct{ name *string }

func (k uncopyableKey) MarshalText() ([]byte, error) { return []byte(*k.name), nil }

func TestKeyTypesThatWouldMixUpEntriesAreRefused(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		client := e.pod()
		_, err := fencecache.NewRegion(client, "user", fencecache.RegionConfig[string, int]{HardTTL: 1})
		require.Error(t, err, "which must not reserve the name")
		region(t, client, "user", fencecache.RegionConfig[int64, string]{})
		region(t, client, "user", fencecache.RegionConfig[int64, int]{})
		_, err = fencecache.NewRegion(client, "user", fencecache.RegionConfig[string, string]{})
		require.ErrorContains(t, err, "already has the key type int64")
		require.ErrorContains(t, err, "another name")

		_, err = fencecache.NewRegion(client, "name", fencecache.RegionConfig[uncopyableKey, string]{})
		require.ErrorContains(t, err, "give it UnmarshalText")
		require.Len(t, client.Stats().Regions, 1)
	})
}
