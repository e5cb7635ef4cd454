package executor_test

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/executor"
)

func TestOneCallerRefreshesAndTheOthersDoNotWait(t *testing.T) {
	bubble(t, executor.RegionConfig{}, func(_ *testing.T, r *rig) {
		r.stale()
		refresher := r.read("k")
		r.read("k").gives(1, executor.OutcomeRefreshDeferred)
		r.next().end(nil)
		refresher.gives(2, executor.OutcomeRefreshed)
	})
}

func TestATransientFailureGivesTheStaleValueAndPausesRefreshes(t *testing.T) {
	bubble(t, executor.RegionConfig{}, func(_ *testing.T, r *rig) {
		r.stale()
		refresher := r.read("k")
		r.next().end(errSource)
		refresher.gives(1, executor.OutcomeStaleFallback)
		r.read("k").gives(1, executor.OutcomeStaleFallback)

		time.Sleep(refreshPause)
		refresher = r.read("k")
		r.next().end(nil)
		refresher.gives(3, executor.OutcomeRefreshed)
	})
}

func TestAPermanentFailureDropsTheStaleValue(t *testing.T) {
	for _, failure := range []error{executor.Permanent(errSource), fmt.Errorf("scan: %w", sql.ErrNoRows)} {
		for _, background := range []bool{false, true} {
			bubble(t, executor.RegionConfig{BackgroundRefresh: background}, func(_ *testing.T, r *rig) {
				r.stale()
				refresher := r.read("k")
				if r.next().end(failure); background {
					refresher.gives(1, executor.OutcomeRefreshDeferred)
				} else {
					refresher.fails(failure)
				}
				later := r.read("k")
				r.next().end(errSource)
				later.fails(errSource)
			})
		}
	}
}

func TestAStaleValueThatExpiresDuringItsRefreshIsNoFallback(t *testing.T) {
	bubble(t, executor.RegionConfig{LoadTimeout: 2 * hardTTL}, func(_ *testing.T, r *rig) {
		r.stale()
		refresher := r.read("k")
		time.Sleep(hardTTL - softTTL)
		r.next().end(errSource)
		refresher.fails(errSource)
	})
}

func TestAShadowCheckCountsADifferenceThatNothingInvalidates(t *testing.T) {
	for invalidated, mismatches := range map[bool]int64{false: 1, true: 0} {
		bubble(t, executor.RegionConfig{ShadowRate: 1}, func(t *testing.T, r *rig) {
			r.read("k")
			r.next().end(nil)
			r.read("k").gives(1, executor.OutcomeHit)
			if r.next().end(nil); invalidated {
				r.store.invalidate("k")
			}
			time.Sleep(2 * time.Second)
			require.EqualValues(t, 1, r.counters.ShadowChecks.Load())
			require.Equal(t, mismatches, r.counters.ShadowMismatches.Load())
		})
	}
}

func TestShadowModeReturnsTheSourcesAnswer(t *testing.T) {
	bubble(t, executor.RegionConfig{}, func(t *testing.T, r *rig) {
		r.read("k")
		r.next().end(nil)
		require.NoError(t, r.group.SetMode(executor.Shadow))
		shadowed := r.read("k")
		r.next().end(nil)
		shadowed.gives(2, executor.OutcomeBypassed)
	})
}
