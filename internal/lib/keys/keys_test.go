package keys_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

type golden struct {
	HashTags string
	Keys     []struct {
		Namespace, Secret, Region, Text, Tag                   string
		Version                                                int
		Entry, Generation, AllTags, TagKey, Fleet, Fingerprint string
	}
}

func readGolden(t *testing.T) (g golden) {
	t.Helper()
	text, err := os.ReadFile("../../../testdata/keys.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &g))
	require.NotEmpty(t, g.Keys)
	return g
}

func TestGoldenKeys(t *testing.T) {
	for _, c := range readGolden(t).Keys {
		space := keys.NewSpace(c.Namespace, []byte(c.Secret), c.Version)
		region := space.Region(c.Region)
		digest := region.Digest([]byte(c.Text))
		assert.Equal(t, c.Entry, region.Entry(digest))
		assert.Equal(t, c.Generation, region.Generation(digest.Shard()))
		assert.Equal(t, c.AllTags, space.AllTags(digest.Shard()))
		assert.Equal(t, c.TagKey, space.Tag(space.TagDigest(c.Tag), digest.Shard()))
		assert.Equal(t, c.Fleet, keys.Fleet(c.Namespace))
		assert.Equal(t, c.Fingerprint, space.Fingerprint())

		assert.Equal(t, keys.EntryKey, keys.KindOf(c.Entry))
		assert.Equal(t, keys.GenerationKey, keys.KindOf(c.Generation))
		assert.Equal(t, keys.GenerationKey, keys.KindOf(c.AllTags))
		assert.Equal(t, keys.TagKey, keys.KindOf(c.TagKey))

		shard, ok := keys.ShardOf(c.Entry)
		assert.True(t, ok)
		assert.Equal(t, digest.Shard(), shard)
		for _, other := range []string{c.Generation, c.TagKey, c.Fleet, ""} {
			_, ok := keys.ShardOf(other)
			assert.False(t, ok, other)
		}
	}
}

func TestGoldenHashTagsSpreadOverTheSlots(t *testing.T) {
	tags := strings.Fields(readGolden(t).HashTags)
	require.Len(t, tags, keys.Shards)
	for shard, name := range keys.NewSpace("n", []byte("secret"), 1).Region("r").Generations() {
		assert.Equal(t, "n:cache:v1:r:{"+tags[shard]+"}:gen", name)
		assert.EqualValues(t, shard, keys.Slot(keys.Shard(shard))/64)
	}
}

func TestSpaceKeepsItsOwnCopyOfTheSecret(t *testing.T) {
	secret := []byte("0123456789abcdef")
	want := keys.NewSpace("n", secret, 1).Fingerprint()
	space := keys.NewSpace("n", secret, 1)
	clear(secret)
	assert.Equal(t, want, space.Fingerprint())
}

func TestCheckName(t *testing.T) {
	for _, name := range []string{"prod:shop", "a.b_c-d/e@f", "größe", strings.Repeat("n", keys.MaxNameBytes)} {
		require.NoError(t, keys.CheckName(name))
	}
	for _, name := range []string{"", "a{b", "a}", "a*", "a?", "[a]", `a\`, "#tags", "a b", "a\n", "a\x00", "\xff", strings.Repeat("n", keys.MaxNameBytes+1)} {
		require.Error(t, keys.CheckName(name), "%q", name)
	}
}
