package conformance

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

func TestALargeStringIsTheSameFromEveryTier(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		for _, compressAbove := range []int{0, 1} {
			r := region(t, e.pod(), "text", fencecache.RegionConfig[int, string]{CompressAbove: compressAbove})
			want := strings.Repeat("a|b;\x00", 20_000)
			seen := map[fencecache.Tier]bool{}
			poll.Await(t, "the text comes from memory", func() bool {
				got, err := r.Fetch(t.Context(), compressAbove, func(context.Context, int) (string, error) { return want, nil })
				require.NoError(t, err)
				require.Equal(t, want, got.Value)
				seen[got.Tier] = true
				return got.Tier == fencecache.TierLocal
			})
			require.Len(t, seen, 3)
		}
	})
}
