package conformance

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// entryMark is in the Redis key of every entry.
const entryMark = ":hv1:"

// redisKey is one key as an operator with redis-cli sees it.
type redisKey struct {
	e    *env
	name string
}

// keysOfProduct are the entry, its generation, that of all tags, and that of the tag "shop".
func (e *env) keysOfProduct(id int64) [4]redisKey {
	space := keys.NewSpace(e.namespace, e.config().Secret, 1)
	r := space.Region("product")
	digest := r.Digest(strconv.AppendInt(nil, id, 10))
	shard := digest.Shard()
	return [...]redisKey{{e, r.Entry(digest)}, {e, r.Generation(shard)}, {e, space.AllTags(shard)}, {e, space.Tag(space.TagDigest("shop"), shard)}}
}

func (e *env) productEntry(id int64) redisKey { return e.keysOfProduct(id)[0] }

// keysMatching returns the namespace's keys that end in a glob pattern.
func (e *env) keysMatching(pattern string) (found []redisKey) {
	e.t.Helper()
	primaries, err := e.Primaries(e.t.Context())
	require.NoError(e.t, err)
	var names []string
	for _, node := range primaries {
		require.NoError(e.t, conn.Scan(e.t.Context(), node.Admin, e.namespace+"*"+pattern, func(page []string) error {
			names = append(names, page...)
			return nil
		}))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) { // SCAN may repeat a key
		found = append(found, redisKey{e, name})
	}
	return found
}

func (e *env) onlyEntry() redisKey {
	e.t.Helper()
	entries := e.keysMatching(entryMark + strings.Repeat("?", 32))
	require.Len(e.t, entries, 1)
	return entries[0]
}

func (k redisKey) do(command string, args ...string) rueidis.RedisResult {
	t := k.e.t
	t.Helper()
	node, err := k.e.PrimaryOf(t.Context(), k.name)
	require.NoError(t, err)
	reply := node.Do(t.Context(), append([]string{command, k.name}, args...)...)
	require.NoError(t, reply.Error(), "%s %s", command, k.name)
	return reply
}

// change runs a command and, like an invalidation, waits out the fence.
func (k redisKey) change(command string, args ...string) {
	k.e.t.Helper()
	k.do(command, args...)
	time.Sleep(fence.Wait)
}

func (k redisKey) text() string {
	k.e.t.Helper()
	text, err := k.do("GET").ToString()
	require.NoError(k.e.t, err)
	return text
}

func (k redisKey) ttl() time.Duration {
	k.e.t.Helper()
	ms, err := k.do("PTTL").AsInt64()
	require.NoError(k.e.t, err)
	return time.Duration(ms) * time.Millisecond
}

func (k redisKey) envelope() (parsed envelope.Envelope) {
	k.e.t.Helper()
	require.NoError(k.e.t, parsed.Parse(k.text()))
	return parsed
}

func (k redisKey) edit(change func(*envelope.Envelope)) {
	k.e.t.Helper()
	parsed := k.envelope()
	change(&parsed)
	k.change("SET", string(parsed.AppendHead(nil))+parsed.Body, "KEEPTTL")
}

// makeStale and makeExpired stand for the passing of the soft and the hard TTL.
func (k redisKey) makeStale()   { k.edit(func(e *envelope.Envelope) { e.Soft = 1 }) }
func (k redisKey) makeExpired() { k.edit(func(e *envelope.Envelope) { e.Soft, e.Hard = 1, 1 }) }

// staleProduct leaves product 1 stale at 10000 in the cache, and at 12000 in the source.
func (e *env) staleProduct(r *products) *source {
	e.t.Helper()
	db := pricedSource()
	require.NoError(e.t, r.Invalidate(e.t.Context(), 1))
	for range 3 { // enough for a local copy
		fetch(e.t, r, 1, db)
	}
	e.productEntry(1).makeStale()
	db.commit(1, 12000)
	db.loads.Store(0)
	return db
}
