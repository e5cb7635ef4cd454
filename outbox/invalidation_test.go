package outbox

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

// Fiber and fasthttp hand out strings that point into a buffer which the next request reuses.
func TestInvalidationKeepsNothingOfItsCaller(t *testing.T) {
	buffer := []byte("alice")
	borrowed := unsafe.String(&buffer[0], len(buffer))
	texts := []string{borrowed}
	parts := []Invalidation{Tags(texts...), NamedKeys(borrowed, texts...), NamedRegion(borrowed)}
	all := Join(parts...)

	copy(buffer, "bobby")
	clear(texts)
	clear(parts)

	targets, err := all.targets("shop")
	require.NoError(t, err)
	require.Equal(t, []fencecache.Target{
		fencecache.TagTarget("alice"), fencecache.KeyTarget("alice", "alice"), fencecache.RegionTarget("alice"),
	}, targets)
}
