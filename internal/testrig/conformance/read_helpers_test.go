package conformance

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// hangsAfter tells a wait that is bounded from one that is not.
const hangsAfter = 30 * time.Second

var errSourceFailed = errors.New("the source failed")

func failingLoad(context.Context, int64) (product, error) { return product{}, errSourceFailed }

// pricedSource has product 1 at 10000.
func pricedSource() *source {
	db := newSource()
	db.commit(1, 10000)
	return db
}

func mustArrive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case got := <-from:
		return got
	case <-time.After(hangsAfter):
		require.FailNow(t, "nothing arrived")
		panic("unreachable")
	}
}

func mustBecome(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangsAfter); !holds(); time.Sleep(2 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "still waiting until %s", what)
	}
}

// mustGive waits for a read and checks its price and outcome.
func mustGive(t *testing.T, read <-chan fetched, price int64, outcome fencecache.Outcome) fetched {
	t.Helper()
	got := mustArrive(t, read)
	require.NoError(t, got.err)
	require.Equal(t, price, got.Value.Price)
	require.Equal(t, outcome.String(), got.Outcome.String())
	return got
}

// heldRead is a read whose loader has read its row and waits.
type heldRead struct {
	*slowLoad
	answer <-chan fetched
}

func holdRead(t *testing.T, r *products, id int64, db *source) heldRead {
	t.Helper()
	slow := db.slow()
	answer := fetchAsync(t.Context(), r, id, slow.load)
	mustArrive(t, slow.read)
	return heldRead{slow, answer}
}

func (h heldRead) finish() <-chan fetched {
	close(h.resume)
	return h.answer
}

// fillTheSeats starts one more read than a load has seats left for. The refusal
// of one shows that the others have joined; their answers come on the channel.
func fillTheSeats(t *testing.T, r *products, id int64, seats int) <-chan fetched {
	t.Helper()
	answers := make(chan fetched, seats+1)
	for range seats + 1 {
		go func() { answers <- <-fetchAsync(t.Context(), r, id, failingLoad) }()
	}
	require.ErrorIs(t, mustArrive(t, answers).err, fencecache.ErrTooManyWaiters)
	return answers
}

func productStats(client *fencecache.Client) fencecache.RegionStats {
	return client.Stats().Regions["product"]
}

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
