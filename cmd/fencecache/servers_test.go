package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/demo"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/doctor"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestEveryCommandOnEveryKindOfServer(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]testserver.Options{
		"miniredis":                  {Engine: testserver.Miniredis, Password: podPassword},
		"valkey with TLS":            {Engine: testserver.Valkey8, TLS: true, Password: podPassword},
		"cluster":                    {Engine: testserver.Redis8, Topology: testserver.Cluster},
		"cluster, least privilege":   {Topology: testserver.Cluster, ACL: true, Password: podPassword},
		"sentinel, least privilege":  {Topology: testserver.Sentinel, ACL: true, Password: podPassword},
		"standalone, no INFO either": {Engine: testserver.Redis8, ACL: true, DenyInfo: true, DenyTracking: true, Password: podPassword},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, opts)
			s.checkLeavesNothing()
			product := newWords(t, s.pod)
			product.read(1, "a", "b", "c", "acme:1", "other:1")
			s.awaitFleet(1)
			s.checkInspect()
			s.checkDoctor()
			s.checkStats()
			s.checkInvalidate(product)
			s.checkFloors(product)
		})
	}
}

// checkLeavesNothing runs while no pod has read, so a command that listed itself as one would show.
func (s *site) checkLeavesNothing() {
	assert.Equal(s.t, inspect.Absent, jsonOf[inspection](s.shell, 0, "inspect", "product", "a").State)
	s.exits(0, "invalidate", "product", "a")
	s.exits(0, "doctor")
	assert.Empty(s.t, s.redisKeys())

	checkDemo(s.t, jsonOf[demoResult](s.shell, 0, "demo", "--url", s.URL, "--namespace", s.config.Namespace))
	assert.Empty(s.t, s.redisKeys())
}

func checkDemo(t *testing.T, result demoResult) {
	t.Helper()
	assert.Equal(t, []int64{10000, 10000, 10000, 10000}, result.Plain.Prices)
	assert.Equal(t, demo.Outcome{Prices: []int64{12000, 12000, 12000, 12000}, SourceCalls: 1}, result.Fencecache)
	assert.Greater(t, result.Plain.SourceCalls, int64(1))
}

func (s *site) checkInspect() {
	entry := jsonOf[inspection](s.shell, 0, "inspect", "product", "a", "--value")
	assert.Equal(s.t, inspect.Fresh, entry.State)
	assert.Equal(s.t, "1", entry.Values[0].Text)
	assert.Contains(s.t, s.redisKeys(), entry.RedisKey)
	node, err := s.PrimaryOf(s.t.Context(), entry.RedisKey)
	require.NoError(s.t, err)
	assert.Equal(s.t, node.Addr, entry.Node)
	if s.Options.Topology == testserver.Cluster {
		assert.EqualValues(s.t, testserver.Slot(entry.RedisKey), *entry.Slot)
	}
}

// worst is each check's gravest finding.
func (d diagnosis) worst(check string) (worst doctor.Finding) {
	rank := map[doctor.Status]int{doctor.OK: 1, doctor.Skip: 2, doctor.Warn: 3, doctor.Fail: 4}
	for _, f := range d.Findings {
		if f.Check == check && rank[f.Status] > rank[worst.Status] {
			worst = f
		}
	}
	return worst
}

func (s *site) checkDoctor() {
	before := s.redisKeys()
	d := jsonOf[diagnosis](s.shell, 0, "doctor")
	assert.ElementsMatch(s.t, before, s.redisKeys())

	want := map[string]doctor.Status{"topology": doctor.OK, "version": doctor.OK, "acl": doctor.OK, "scripts": doctor.OK, "tracking": doctor.OK, "secret": doctor.OK}
	if s.Options.DenyInfo {
		want["acl"], want["eviction"] = doctor.Warn, doctor.Skip
	}
	if s.Options.DenyTracking || s.Miniredis != nil {
		want["tracking"] = doctor.Warn
	}
	for check, status := range want {
		assert.Equal(s.t, status, d.worst(check).Status, "%s: %+v", check, d.worst(check))
	}
	assert.Contains(s.t, d.worst("topology").Detail, string(s.Options.Topology))
	assert.Contains(s.t, d.worst("round trip").Detail, "5ms fence")
	for _, f := range d.Findings {
		assert.Equal(s.t, f.Status != doctor.OK, f.Remedy != "", "%+v", f)
	}
}

func (s *site) checkStats() {
	if s.Options.ACL {
		assert.Contains(s.t, s.exits(exitFailed, "stats").stderr, "+scan +memory|usage")
		return
	}
	entries := map[string]int{}
	for _, u := range jsonOf[usageReport](s.with("SECRET", ""), 0, "stats").Usage {
		entries[u.Region] += u.Entries
		assert.Positive(s.t, *u.Bytes)
		assert.Positive(s.t, u.Generations)
	}
	assert.Equal(s.t, map[string]int{"product": 5, "#tags": 0}, entries)
	assert.Regexp(s.t, `Total +5 `, s.exits(0, "stats").stdout)
}

func (s *site) checkInvalidate(product words) {
	all := []string{"a", "b", "c", "acme:1", "other:1"}
	for range 3 { // so that the pod has local copies
		product.read(-1, all...)
	}
	out := s.exits(0, "invalidate", "product", "a")
	assert.Equal(s.t, outcome{stdout: "Invalidated 1 key of region product.\n"}, out)
	assert.Equal(s.t, []int64{2, 1, 1, 1, 1}, product.read(2, all...))

	s.piping("b\r\nc").exits(0, "invalidate", "product", "-")
	assert.Equal(s.t, []int64{2, 3, 3, 1, 1}, product.read(3, all...))

	s.exits(0, "invalidate", "--tag", "acme")
	assert.Equal(s.t, []int64{2, 3, 3, 4, 1}, product.read(4, all...))

	s.exits(0, "invalidate", "product", "--all", "--yes")
	assert.Equal(s.t, []int64{5, 5, 5, 5, 5}, product.read(5, all...))

	s.with("SECRET", wrongSecret).exits(exitIdentity, "invalidate", "product", "a")
}

func (s *site) checkFloors(product words) {
	s.exits(0, "invalidate", "product", "a", "--before", "010")
	assert.EqualValues(s.t, 10, jsonOf[inspection](s.shell, 0, "inspect", "product", "a").Floor.Revision)
	if s.Options.ACL {
		assert.Contains(s.t, s.exits(exitFailed, "clear-floors", "product", "--yes").stderr, "+scan")
		return
	}
	s.typing("n\n").exits(exitDeclined, "clear-floors", "product")
	assert.NotNil(s.t, jsonOf[inspection](s.shell, 0, "inspect", "product", "a").Floor)
	s.typing("y\n").exits(0, "clear-floors", "product")
	assert.Equal(s.t, []int64{6}, product.read(6, "a"))
}

func TestDemoIgnoresTheEnvironment(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{Engine: testserver.Miniredis})
	require.NoError(t, s.pod.Close())
	before := s.Miniredis.TotalConnectionCount()

	result := jsonOf[demoResult](s.with("CA_FILE", "missing.pem"), 0, "demo")
	checkDemo(t, result)
	assert.Equal(t, "embedded miniredis", result.Server)
	out := s.exits(0, "demo")
	assert.Contains(t, out.stderr, "ignores FENCECACHE_URL")
	assert.Regexp(t, `(?s)GET/SET/DEL +10000.*fencecache +12000.*fencecache +1 source call\n`, out.stdout)
	assert.Equal(t, before, s.Miniredis.TotalConnectionCount())
}

func TestOneClusterNodeDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{
		Topology: testserver.Cluster, Args: []string{"--cluster-require-full-coverage", "no"},
	})
	primaries, err := s.Primaries(t.Context())
	require.NoError(t, err)
	replica, err := s.ReplicaOf(t.Context(), primaries[1])
	require.NoError(t, err)
	require.NoError(t, replica.Kill(t.Context()))
	require.NoError(t, primaries[1].Kill(t.Context()))

	topology := jsonOf[diagnosis](s.shell, exitFailed, "doctor").worst("topology")
	assert.Equal(t, []string{primaries[1].Addr}, topology.Nodes)
	assert.Equal(t, []string{primaries[1].Addr}, jsonOf[usageReport](s.shell, exitUnreachable, "stats").Unscanned)
	stderr := s.exits(exitUnreachable, "invalidate", "product", "--all", "-y").stderr
	assert.Contains(t, stderr, "Run the command again")
	assert.NotContains(t, stderr, "this pod")
}
