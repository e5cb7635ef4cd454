package conformance

import (
	"context"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/envelope/envelopetest"
)

// luaReading gives each argument's reading in the form of envelopetest.Read.
const luaReading = `
local readings = {}
for i, raw in ipairs(ARGV) do
  local e, newer = parse(raw)
  readings[i] = e and {e.revision, e.generation, e.soft .. '', e.hard .. '', e.kind, (tonumber(e.since) or 0) .. '',
    e.keep .. '', e.owner, e.leased .. '', e.token, string.sub(raw, e.body_at)} or {newer and 'newer' or 'broken'}
end
return readings`

func TestLuaReadsEnvelopesAsGoDoes(t *testing.T) {
	parser, err := os.ReadFile("../../../lua/lib/envelope.lua")
	require.NoError(t, err)
	var texts []string
	var want [][]string
	golden := envelopetest.Golden(t)
	for _, c := range golden {
		texts, want = append(texts, c.Raw), append(want, c.Want())
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		const alphabet = "|,;-_019aZ. \x00\xe9"
		raw := golden[random.IntN(len(golden))].Raw
		at, letter := random.IntN(len(raw)+1), random.IntN(len(alphabet))
		raw = raw[:at] + alphabet[letter:][:random.IntN(2)] + raw[min(at+random.IntN(3), len(raw)):]
		texts, want = append(texts, raw), append(want, envelopetest.Read(raw))
	}

	onSome(t, []string{"miniredis", "redis7-standalone", "redis8-standalone", "valkey8-standalone"}, func(t *testing.T, e *env) {
		readings, err := e.Nodes()[0].Do(t.Context(), append([]string{"EVAL", string(parser) + luaReading, "0"}, texts...)...).ToArray()
		require.NoError(t, err)
		require.Len(t, readings, len(texts))
		for i, reading := range readings {
			got, err := reading.AsStrSlice()
			require.NoError(t, err)
			assert.Equal(t, want[i], got, "%q", texts[i])
		}
	})
}

func TestGoldenEntriesStillOpen(t *testing.T) {
	golden := slices.DeleteFunc(envelopetest.Golden(t), func(c envelopetest.Case) bool { return c.String == nil })
	require.NotEmpty(t, golden)
	onThree(t, func(t *testing.T, e *env) {
		r, own := region(t, e.pod(), "product", fencecache.RegionConfig[int64, string]{}), e.keysOfProduct(1)
		load := func(context.Context, int64) (string, error) { return "loaded", nil }
		_, err := r.GetOrLoad(t.Context(), 1, load)
		require.NoError(t, err)
		for _, c := range golden {
			own[1].change("SETRANGE", "0", c.Fields[1])
			own[0].change("SET", c.Raw, "KEEPTTL")
			got, err := r.GetOrLoad(t.Context(), 1, load)
			require.NoError(t, err, c.Name)
			require.Equal(t, *c.String, got, c.Name)
		}
	})
}

func TestANewerSchemaIsLoadedAroundAndLeftAlone(t *testing.T) {
	const newer = "2|from a newer release"
	each(t, func(t *testing.T, e *env) {
		db, entry := pricedSource(), e.productEntry(1)
		r, other := e.products(productConfig{}), e.products(productConfig{ReloadBrokenEntries: true})
		overtaken := holdRead(t, r, 1, db)
		entry.change("SET", newer, "EX", "3600")
		require.Equal(t, fencecache.FillNewerSchema, mustArrive(t, overtaken.finish()).Fill)

		// Neither waits for the other.
		for _, load := range []heldRead{holdRead(t, r, 1, db), holdRead(t, other, 1, db)} {
			require.Equal(t, fencecache.FillNewerSchema, mustGive(t, load.finish(), 10000, fencecache.OutcomeBypassed).Fill)
		}
		require.Equal(t, newer, entry.text())
		require.Greater(t, entry.ttl(), 50*time.Minute)

		require.NoError(t, r.Invalidate(t.Context(), 1))
		require.True(t, fetch(t, r, 1, db).Stored, "an invalidation reaches the newer release's readers too")
	})
}

func TestABrokenEnvelopeIsAnErrorOrIsReloaded(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		db, entry := pricedSource(), e.productEntry(1)
		strict, lenient := e.products(productConfig{}), e.products(productConfig{ReloadBrokenEntries: true})
		for _, broken := range []string{"", "0|retired", "1|cut short", `{"price":1}`} {
			entry.change("SET", broken, "EX", "3600")
			_, err := strict.Fetch(t.Context(), 1, failingLoad)
			var schema *fencecache.SchemaError
			require.ErrorAs(t, err, &schema, broken)
			require.Equal(t, entry.name, schema.RedisKey)
			require.ErrorContains(t, err, entry.name)
			require.NoError(t, strict.Invalidate(t.Context(), 1))
			require.True(t, fetch(t, strict, 1, db).Stored, broken)

			entry.change("SET", broken, "EX", "3600")
			overtaken := holdRead(t, lenient, 1, db)
			require.NoError(t, strict.Invalidate(t.Context(), 1))
			require.Equal(t, fencecache.FillInvalidated, mustArrive(t, overtaken.finish()).Fill, broken)

			entry.change("SET", broken, "EX", "3600")
			require.True(t, fetch(t, lenient, 1, db).Stored, broken)
			require.Equal(t, fencecache.OutcomeHit, fetch(t, strict, 1, db).Outcome, broken)
		}
	})
}

func TestACutPayloadOrAKeyOfAnotherTypeIsReloaded(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		db, r, entry := pricedSource(), e.products(productConfig{}), e.productEntry(1)
		entry.change("HSET", "field", "value")
		require.True(t, fetch(t, r, 1, db).Stored)
		entry.edit(func(stored *envelope.Envelope) { stored.Body = stored.Body[:len(stored.Body)-1] })
		require.True(t, mustGive(t, fetchAsync(t.Context(), r, 1, db.load), 10000, fencecache.OutcomeLoaded).Stored)
	})
}

func TestRedisSeesNoKeyOrTagAndEveryKeyHasATTL(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		network := newGate()
		r := region(t, e.pod(network.install), "user", fencecache.RegionConfig[string, int64]{
			Tags: func(key string) []string { return []string{"tag of " + key} }, Revision: func(v int64) int64 { return v },
		})
		sent := network.sentDuring(func() {
			for key, loadErr := range map[string]error{"private 1": nil, "private 2": fencecache.ErrNotFound, "private 3": errSourceFailed, "private 4": nil} {
				_, err := r.GetOrLoad(t.Context(), key, func(context.Context, string) (int64, error) { return 1, loadErr })
				require.ErrorIs(t, err, loadErr)
			}
			stored, err := r.SetIfNewer(t.Context(), "private 1", 2)
			require.NoError(t, err)
			require.True(t, stored)
			require.NoError(t, r.InvalidateBefore(t.Context(), "private 4", 2))
			require.NoError(t, r.InvalidateTag(t.Context(), "tag of private 2"))
		})
		require.Contains(t, sent, e.namespace)
		require.NotContains(t, sent, "private")

		documented := regexp.MustCompile(`^:cache:(#fleet:\{\w+\}|v1:(user|#tags):\{\w+\}:(gen|hv1:[0-9a-f]{32}(:tag)?))$`)
		stored := e.keysMatching("")
		require.GreaterOrEqual(t, len(stored), 10)
		for _, key := range stored {
			require.Regexp(t, documented, strings.TrimPrefix(key.name, e.namespace))
			require.NotEqual(t, -time.Millisecond, key.ttl(), key.name)
		}
	})
}
