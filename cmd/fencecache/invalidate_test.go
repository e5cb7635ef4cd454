package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/fencecachetest"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestInvalidateTakesAListAsItWasSaved(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	sh, product := newShell(t, cache.Config()), newWords(t, cache.Client)
	all := []string{"a", "b c", "typed", "-5", "spared", "acme:1"}
	product.read(1, all...)

	out := sh.piping("\ufeffa\r\n\r\nb c").exits(0, "invalidate", "product", "typed", "-", "--", "-5")
	assert.Equal(t, outcome{stdout: "Invalidated 4 keys of region product.\n"}, out)
	assert.Equal(t, []int64{2, 2, 2, 2, 1, 1}, product.read(2, all...))

	assert.Equal(t, "Invalidated 2 tags.\n", sh.piping("acme\n").exits(0, "invalidate", "--tag", "other", "--tag", "-").stdout)
	assert.Equal(t, []int64{1, 3}, product.read(3, "spared", "acme:1"))
}

func TestInvalidateRefusesADoubtfulListWhole(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	sh, product := newShell(t, cache.Config()).piping("a\nb,Tea\n"), newWords(t, cache.Client)
	all := []string{"typed", "a", "b,Tea", "b"}
	product.read(1, all...)

	assert.Regexp(t, `line 2 .* comma.*--exact`, sh.exits(exitUsage, "invalidate", "product", "typed", "-").stderr)
	assert.Contains(t, sh.exits(exitUsage, "invalidate", "--tag", "-").stderr, "line 2")
	assert.Contains(t, sh.exits(exitUsage, "invalidate", "product", "typed", "--exact").stderr, "--exact is for a list")
	assert.Equal(t, []int64{1, 1, 1, 1}, product.read(2, all...))

	sh.exits(0, "invalidate", "product", "typed", "-", "--exact")
	assert.Equal(t, []int64{2, 2, 2, 1}, product.read(2, all...))
}

func TestInvalidateTakesAnEmptyKeyOrTagOnlyOnRequest(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	sh, product := newShell(t, cache.Config()), newWords(t, cache.Client)
	all := []string{"", ":has the empty tag", "a", "acme:1"}
	product.read(1, all...)

	for _, args := range [][]string{{"invalidate", "product", "a", ""}, {"invalidate", "--tag", "acme", "--tag", ""}} {
		assert.Contains(t, sh.exits(exitUsage, args...).stderr, "--allow-empty")
	}
	assert.Equal(t, []int64{1, 1, 1, 1}, product.read(2, all...))

	sh.exits(0, "invalidate", "product", "", "--allow-empty")
	sh.exits(0, "invalidate", "--tag", "", "--allow-empty")
	assert.Equal(t, []int64{2, 2, 1, 1}, product.read(2, all...))
}

func TestInvalidateReportsProgressOnALongList(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{})
	product := newWords(t, s.pod)
	edges := []string{"0", "9999", "10000", "24999", "25000"}
	product.read(1, edges...)
	var list strings.Builder
	for i := range 25_000 {
		fmt.Fprintln(&list, i)
	}

	out := s.piping(list.String()).exits(0, "invalidate", "product", "-")
	assert.Equal(t, "10,000 of 25,000 keys (40%)\n20,000 of 25,000 keys (80%)\n", out.stderr)
	assert.Equal(t, []int64{2, 2, 2, 2, 1}, product.read(2, edges...))
}

func TestInvalidateAllNeedsAConfirmation(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	sh, product := newShell(t, cache.Config()), newWords(t, cache.Client)
	product.read(1, "a")

	assert.Contains(t, sh.piping("y\n").exits(exitDeclined, "invalidate", "product", "--all").stderr, "--yes")
	for _, answer := range []string{"", "\n", "no\n"} {
		sh.typing(answer).exits(exitDeclined, "invalidate", "product", "--all")
	}
	assert.Equal(t, []int64{1}, product.read(2, "a"))

	assert.Contains(t, sh.typing(" Yes\r\n").exits(0, "invalidate", "product", "--all").stderr, "region product in namespace test?")
	assert.Equal(t, []int64{2}, product.read(2, "a"))
}

func TestInvalidateNoticesATypo(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	sh := newShell(t, cache.Config())
	newWords(t, cache.Client).read(1, "a")

	assert.Contains(t, sh.exits(0, "invalidate", "prodcut", "a").stderr, `holds nothing of region "prodcut"`)
	assert.False(t, *jsonOf[invalidation](sh, 0, "invalidate", "prodcut", "--all", "-y").RegionFound)
	assert.Equal(t, outcome{stdout: "Invalidated 1 key of region product. None of that was cached.\n"}, sh.exits(0, "invalidate", "product", "A"))
	assert.Equal(t, invalidation{Region: "product", Keys: 1, Removed: true, RegionFound: new(true)}, jsonOf[invalidation](sh, 0, "invalidate", "product", "a"))
}

func TestAnotherIdentityIsAnError(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{Engine: testserver.Miniredis})
	old := newWords(t, s.pod)
	old.read(1, "a")
	s.awaitFleet(1)
	for _, sh := range []shell{s.with("SECRET", wrongSecret), s.with("KEY_VERSION", "2")} {
		for _, command := range []string{"inspect product a", "invalidate product a", "invalidate --tag t", "doctor"} {
			out := sh.exits(exitIdentity, strings.Fields(command)...)
			assert.Contains(t, out.stdout+out.stderr, "--key-version")
		}
	}

	cfg := s.config
	cfg.Secret, cfg.KeyVersion = []byte(wrongSecret), 2
	rotated := newWords(t, startPod(t, cfg))
	rotated.read(1, "a")
	s.awaitFleet(2)
	s.exits(exitIdentity, "invalidate", "product", "b")
	assert.Contains(t, s.exits(0, "inspect", "product", "a").stderr, "This is the entry under v1:")

	both := s.with("ALSO_SECRET", wrongSecret).with("ALSO_KEY_VERSION", "v2")
	assert.Contains(t, both.exits(0, "doctor").stdout, "several identities")
	both.exits(0, "invalidate", "product", "a")
	assert.Equal(t, []int64{2}, old.read(2, "a"))
	assert.Equal(t, []int64{2}, rotated.read(2, "a"))
}

func TestUncheckedIdentityIsAnError(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{Engine: testserver.Miniredis})
	require.NoError(t, s.Miniredis.Set(keys.Fleet(s.config.Namespace), "unreadable"))
	for _, command := range []string{"invalidate product a", "invalidate --tag t", "invalidate product --all -y", "clear-floors product -y"} {
		out := s.exits(exitFailed, strings.Fields(command)...)
		assert.Regexp(t, `secret and key version could not be checked.*\nOld values may remain`, out.stderr)
		assert.Empty(t, out.stdout)
	}
}

func TestFloorTTLSetsHowLongAFloorLasts(t *testing.T) {
	t.Parallel()
	cache := fencecachetest.New(t)
	sh := newShell(t, cache.Config())
	floor := func(key string) bool { return jsonOf[inspection](sh, 0, "inspect", "product", key).Floor != nil }
	sh.exits(0, "invalidate", "product", "default", "--before=7")
	sh.exits(0, "invalidate", "product", "long", "--before=7", "--floor-ttl=1h")
	cache.Advance(50 * time.Minute)
	assert.Equal(t, []bool{false, true}, []bool{floor("default"), floor("long")})
	cache.Advance(11 * time.Minute)
	assert.False(t, floor("long"))
}
