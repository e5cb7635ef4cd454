package chaos

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestMain(m *testing.M) {
	RunPod()
	os.Exit(m.Run())
}

func TestNoOldReadsUnderFaults(t *testing.T) {
	for _, opts := range []testserver.Options{
		{Topology: testserver.Standalone, Engine: testserver.Valkey8},
		{Topology: testserver.Cluster, Engine: testserver.Redis7},
		{Topology: testserver.Sentinel, Engine: testserver.Redis8},
	} {
		t.Run(string(opts.Topology), func(t *testing.T) {
			opts.HostNetwork = true
			report, err := Run(t.Context(), testserver.New(t, opts), Config{
				Seed: 1, Subject: Fencecache, Enough: func(int, *Report) bool { return true },
			})
			t.Log("\n" + report.FaultTable())
			require.NoError(t, err)
			require.NoError(t, report.Err())

			total := report.Total()
			assert.Positive(t, total.Invalidations)
			assert.Positive(t, total.FailedInvalidations, "no fault was felt")
			assert.Greater(t, total.Reads, total.Loads, "nothing was cached, so nothing was proved")
		})
	}
}

func TestFlagsCachesThatAreWrong(t *testing.T) {
	const mostRounds = 60
	for subject, flagged := range map[Subject]func(Counts) int64{
		CacheAside:  func(c Counts) int64 { return c.OldReads },
		NoFenceWait: func(c Counts) int64 { return c.OldReads },
		NoFloors:    func(c Counts) int64 { return c.BelowFloor },
	} {
		t.Run(string(subject), func(t *testing.T) {
			report, err := Run(t.Context(), testserver.New(t, testserver.Options{HostNetwork: true}), Config{
				Seed: 1, Subject: subject, Faults: []Fault{Latency},
				Enough: func(rounds int, sofar *Report) bool { return flagged(sofar.Total()) > 0 || rounds == mostRounds },
			})
			require.NoError(t, err)
			assert.Positive(t, flagged(report.Total()))
			assert.Zero(t, report.Total().WrongValues)
			require.Error(t, report.Err())
			t.Log(len(report.Episodes), "rounds:", report.Err())
		})
	}
}
