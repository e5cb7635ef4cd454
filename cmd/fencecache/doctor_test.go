package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/doctor"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
	"github.com/fencecache/fencecache/testdata"
)

// Each grant of the shipped account is taken away in turn, and doctor's remedy must bring it back.
func TestDoctorFindsEveryMissingGrant(t *testing.T) {
	t.Parallel()
	usedToConnect := []string{"+hello", "+auth", "+select", "+client|setname"}
	clusterOnly := []string{"+asking", "+cluster|slots", "+cluster|info"}
	for _, opts := range []testserver.Options{{Engine: testserver.Valkey8}, {Topology: testserver.Cluster}} {
		t.Run(string(opts.Engine)+string(opts.Topology), func(t *testing.T) {
			t.Parallel()
			opts.ACL, opts.Password = true, podPassword
			s := newSite(t, opts)
			require.NoError(t, s.pod.Close())
			everywhere := func(words ...string) {
				for _, node := range s.Nodes() {
					require.NoError(t, node.Do(t.Context(), words...).Error())
				}
			}
			check := func(revoke, rule string) {
				everywhere("ACL", "SETUSER", "fencecache", revoke)
				code := exitFailed
				if slices.Contains([]string{"+eval", "+time", "+cluster|slots", "+cluster|info"}, rule) || revoke == "resetkeys" {
					code = exitUnreachable
				}
				acl := jsonOf[diagnosis](s.shell, code, "doctor", "--strict").worst("acl")
				require.Equal(t, rule == "+info" || rule == "+client|tracking", acl.Status == doctor.Warn, "%+v", acl)
				_, remedy, _ := strings.Cut(acl.Remedy, ": ")
				require.Equal(t, "ACL SETUSER fencecache "+rule, remedy)
				everywhere(strings.Fields(remedy)...)
			}

			for rule := range strings.FieldsSeq(testdata.ACL) {
				if rule[0] == '+' && !slices.Contains(usedToConnect, rule) && slices.Contains(clusterOnly, rule) == (opts.Topology == testserver.Cluster) {
					check("-"+rule[1:], rule)
				}
			}
			check("resetkeys", "~test:shop:cache:*")
			assert.Equal(t, doctor.OK, jsonOf[diagnosis](s.shell, 0, "doctor").worst("acl").Status)
			for _, key := range s.redisKeys() { // left while DEL was denied
				assert.Contains(t, key, "#doctor-")
			}
		})
	}
}

func TestDoctorAndStatsOnAServerThatIsSetUpBadly(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{Args: []string{"--rename-command", "HDEL", "RENAMED"}})
	assert.Equal(t, "the server has no HDEL", jsonOf[diagnosis](s.shell, exitFailed, "doctor").worst("acl").Detail)

	for _, c := range []struct {
		limit, policy string
		want          doctor.Status
	}{
		{"0", "allkeys-lru", doctor.Warn}, {"64mb", "noeviction", doctor.Warn}, {"64mb", "allkeys-random", doctor.Warn},
		{"64mb", "volatile-lfu", doctor.OK},
	} {
		s.admin("CONFIG", "SET", "maxmemory", c.limit, "maxmemory-policy", c.policy)
		assert.Equal(t, c.want, jsonOf[diagnosis](s.shell, exitFailed, "doctor").worst("eviction").Status, c)
	}

	newWords(t, s.pod).read(1, "a")
	s.admin("ACL", "SETUSER", "default", "-memory")
	out := s.exits(0, "stats")
	assert.Regexp(t, `product +v1 +\S+ +1 +1 +-\n`, out.stdout)
	assert.Contains(t, out.stderr, "+memory|usage")

	s.admin("CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1")
	assert.Contains(t, jsonOf[diagnosis](s.shell, exitFailed, "doctor").worst("scripts").Detail, "Redis is full")
}

func TestWhenRedisCannotBeUsed(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{Engine: testserver.Miniredis, TLS: true, Password: podPassword})
	expect := func(sh shell, remedy string, flags ...string) {
		t.Helper()
		assert.Contains(t, jsonOf[diagnosis](sh, exitUnreachable, append(flags, "doctor")...).worst("topology").Remedy, remedy)
		for _, command := range []string{"inspect product a", "invalidate product a", "clear-floors product -y", "stats"} {
			assert.Contains(t, sh.exits(exitUnreachable, append(flags, strings.Fields(command)...)...).stderr, "cannot use Redis")
		}
	}
	expect(s.with("CA_FILE", ""), "--ca-file")
	expect(s.with("URL", strings.Replace(s.URL, podPassword, podPassword+"-mistyped", 1)), "password")

	require.NoError(t, s.Nodes()[0].Freeze(t.Context()))
	expect(s.shell, "running and reachable", "--timeout=30ms")
}
