package conformance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

const quietReads = 10

// readQuietly leaves several fences between reads, and counts those that were local hits without a lapse.
func readQuietly(pod *gatedPod) (immediate int) {
	for range quietReads {
		time.Sleep(3 * fence.Width)
		lapses := pod.stats().FenceLapses
		got := fetchWith(pod.t, pod.products, 1, failingLoad)
		require.Equal(pod.t, int64(10000), got.Value.Price)
		if got.Tier == fencecache.TierLocal && pod.stats().FenceLapses == lapses {
			immediate++
		}
	}
	return immediate
}

var quietConfig = productConfig{SoftTTL: time.Hour}

func TestSteadyRenewalGivesAQuietPodLocalHits(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		db, pod := pricedSource(), newGatedPod(e, quietConfig, func(c *fencecache.Config) { c.SteadyRenewal = true })
		warm(t, pod.products, 1, db)
		// A busy machine makes renewals late, so one good round is enough.
		poll.Await(t, "most quiet reads find the fence standing", func() bool { return readQuietly(pod) > quietReads/2 })

		row := db.commit(1, 12000)
		require.NoError(t, e.products(quietConfig).Invalidate(t.Context(), 1))
		require.Equal(t, row, fetch(t, pod.products, 1, db).Value)
	})
}

func TestWithoutSteadyRenewalAnIdlePodRenewsNothing(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		pod := newGatedPod(e, quietConfig)
		warm(t, pod.products, 1, pricedSource())
		require.Less(t, readQuietly(pod), quietReads/2)

		pod.gate.sentDuring(func() {
			time.Sleep(30 * fence.Width)
			scripts, heartbeats := pod.gate.countSent("EVAL"), pod.gate.countSent("#fleet")
			require.LessOrEqual(t, scripts-heartbeats, 1, "only the last read may still ask for a renewal")
		})
	})
}
