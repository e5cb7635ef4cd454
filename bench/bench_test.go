package main

import (
	"bytes"
	"encoding/xml"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/redis/rueidis/rueidisaside"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// miniature keeps the rows short, and a busy machine from timing Redis out.
var miniature = []string{"-rounds=1", "-duration=5ms", "-scale=0.002", "-command-timeout=20s"}

func newRunner(t *testing.T, args ...string) *runner {
	t.Helper()
	opts, err := parseOptions(append(miniature, args...))
	require.NoError(t, err)
	r := &runner{options: opts, profiler: &profiler{}}
	t.Cleanup(r.close)
	testserver.RequireStarted(t, r.connect(false))
	return r
}

func TestEveryRowRuns(t *testing.T) {
	r := newRunner(t, "-churn=100ms")
	for _, row := range allRows(r.options) {
		t.Run(row.name, func(t *testing.T) {
			res, err := r.runRow(row)
			require.NoError(t, err)
			require.Empty(t, res.skipped)
			for _, l := range res.lines {
				assert.Empty(t, l.faults, l.name)
				assert.True(t, l.has(row.headline), l.name)
			}
			require.Len(t, res.verdicts(), len(row.targets))
			for _, v := range res.verdicts() {
				assert.False(t, v.invalid, v.what)
			}
		})
	}
}

func TestOldReadsAreCounted(t *testing.T) {
	r := newRunner(t, "-duration=200ms")
	// On a busy machine a turn can end before its first write has landed.
	for range 20 {
		res, err := r.runRow(row{entrants: standard.everyone(mixed(uniform), aside, goRedis, plain)})
		require.NoError(t, err)
		require.Zero(t, res.line(string(ours)).value(oldReads))
		if res.line(string(goRedisLocal)).value(oldReads) > 0 {
			return
		}
	}
	t.Fatal("no old read was counted for a local cache that other clients cannot invalidate")
}

func TestLocalShare(t *testing.T) {
	r := newRunner(t)
	res, err := r.runRow(row{entrants: standard.everyone(hotHits(hotKeys, 1))})
	require.NoError(t, err)
	assert.InDelta(t, 1, res.line(string(aside)).value(localShare), 0.01)
	assert.InDelta(t, 1, res.line(string(goRedisLocal)).value(localShare), 0.01)
	assert.InDelta(t, 0, res.line(string(plain)).value(localShare), 0.01)

	readTwice := func(t *trial) error {
		const keys = 50
		p, err := t.openStocked(keys)
		if err == nil {
			_, err = t.measure(func() tally { return once(1, 0, 2*keys, func(i int) (int64, error) { return p.read(i / 2) }) })
		}
		return err
	}
	res, err = r.runRow(row{entrants: standard.everyone(readTwice)})
	require.NoError(t, err)
	assert.InDelta(t, 0.5, res.line(string(aside)).value(localShare), 0.01)
	assert.InDelta(t, 0.5, res.line(string(goRedisLocal)).value(localShare), 0.01)
}

func TestCheatsAreInvalid(t *testing.T) {
	r := newRunner(t)
	tests := map[string]struct {
		run   scenario
		get   func(t *trial, i int) product
		fault string
	}{
		"no cache":      {hotHits(hotKeys, 1), standard.load, "source calls instead of 0"},
		"stores none":   {fills(hotKeys, 1), standard.load, "were not cached"},
		"skips Redis":   {redisHits(hotKeys, 1), func(_ *trial, i int) product { return products.build(i, 0) }, "did not go to Redis"},
		"another key's": {fills(hotKeys, 1), func(t *trial, i int) product { return standard.load(t, i+1) }, "wrong value"},
		"loses a field": {hotHits(hotKeys, 1), func(_ *trial, i int) product {
			p := products.build(i, 0)
			p.Price = 0
			return p
		}, "wrong value"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			cheat := entrant{name: "cheat", run: test.run, open: func(t *trial) (*pod, error) {
				p := peerPod(products, func(i int) (*product, error) { return new(test.get(t, i)), nil })
				p.close = func() {}
				return p, nil
			}}
			res, err := r.runRow(row{entrants: []entrant{cheat}, targets: []target{figure("cheat", throughput, atLeast(0))}})
			if err != nil {
				require.ErrorContains(t, err, test.fault)
				return
			}
			assert.Contains(t, strings.Join(res.lines[0].faults, "\n"), test.fault)
			assert.Equal(t, "INVALID", res.verdicts()[0].status())
		})
	}
}

func TestProxyDelaysEveryRoundTrip(t *testing.T) {
	const delay = 5 * time.Millisecond
	proxy, err := startProxy(testserver.New(t, testserver.Options{Engine: testserver.Miniredis}).URL, delay)
	require.NoError(t, err)
	defer proxy.close()
	conn, err := net.Dial("tcp", strings.TrimPrefix(proxy.url, "redis://"))
	require.NoError(t, err)
	defer conn.Close()
	for range 3 {
		start, reply := time.Now(), make([]byte, len("+PONG\r\n"))
		_, err := io.WriteString(conn, "*1\r\n$4\r\nPING\r\n")
		require.NoError(t, err)
		_, err = io.ReadFull(conn, reply)
		require.NoError(t, err)
		assert.Equal(t, "+PONG\r\n", string(reply))
		assert.GreaterOrEqual(t, time.Since(start), delay)
	}
}

func TestUsersServerKeepsItsKeysAndFilesAreWritten(t *testing.T) {
	d := testserver.New(t, testserver.Options{HostNetwork: true, Password: "sesame"})
	node, dir := d.Nodes()[0], t.TempDir()
	require.NoError(t, node.Do(t.Context(), "SET", "bench:theirs", "kept").Error())
	file := func(name string) string { return filepath.Join(dir, name) }
	read := func(name string) []byte {
		data, err := os.ReadFile(file(name))
		require.NoError(t, err)
		return data
	}

	var out bytes.Buffer
	require.NoError(t, run(append(miniature,
		"--url", d.URL, "-rows=redis-hit|miss-fill|cluster/hot-hit", "-libs=Fencecache, rueidisaside", "-peer-codec=msgpack",
		"-markdown", file("report.md"), "-svg", file("chart.svg"), "-cpuprofile", file("cpu.prof"), "-memprofile", file("mem.prof"),
	), &out))

	keys, err := node.Do(t.Context(), "KEYS", "*").AsStrSlice()
	require.NoError(t, err)
	// rueidisaside leaves markers of its own, outside any prefix, which expire after 10 s.
	keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, rueidisaside.PlaceholderPrefix) })
	assert.Equal(t, []string{"bench:theirs"}, keys)
	assert.Contains(t, out.String(), "Skipped: -url is not a Cluster")
	assert.NotContains(t, out.String(), "sesame")
	assert.Contains(t, string(read("report.md")), "| miss-fill | ops/s of fencecache against rueidisaside |")
	assert.Contains(t, string(read("chart.svg")), "miss-fill")
	require.NoError(t, xml.Unmarshal(read("chart.svg"), new(struct{})))
	for _, name := range []string{"cpu.prof", "mem.prof"} {
		_, err := profile.ParseData(read(name))
		require.NoError(t, err, name)
	}
}
