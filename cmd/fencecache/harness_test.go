package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

const (
	podSecret   = "the pods' secret, 0123456789"
	wrongSecret = "some other secret, 9876543210"
	podPassword = "hunter2-of-redis"
	// slowMachine is long enough that a busy machine is not taken for an outage.
	slowMachine = 20 * time.Second
)

// shell runs the program as a user's shell would.
type shell struct {
	t        *testing.T
	env      map[string]string
	stdin    string
	terminal bool
}

type outcome struct {
	stdout, stderr string
	code           int
}

// newShell has the settings of the pods that cfg describes.
func newShell(t *testing.T, cfg fencecache.Config) shell {
	t.Helper()
	return shell{t: t, env: map[string]string{
		"FENCECACHE_URL": cfg.URL, "FENCECACHE_NAMESPACE": cfg.Namespace, "FENCECACHE_SECRET": string(cfg.Secret),
	}}
}

func (s shell) with(variable, value string) shell {
	s.env = maps.Clone(s.env)
	s.env["FENCECACHE_"+variable] = value
	return s
}

func (s shell) piping(input string) shell { s.stdin = input; return s }

func (s shell) typing(input string) shell { s.stdin, s.terminal = input, true; return s }

// exits runs a command, and checks its exit code and that it gives no secret away.
func (s shell) exits(code int, args ...string) outcome {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	a := &app{
		stdin: strings.NewReader(s.stdin), stdout: &stdout, stderr: &stderr, interactive: s.terminal,
		getenv: func(name string) string { return s.env[name] },
	}
	out := outcome{code: a.run(s.t.Context(), append([]string{"--timeout=" + slowMachine.String()}, args...))}
	out.stdout, out.stderr = stdout.String(), stderr.String()
	require.Equal(s.t, code, out.code, "fencecache %q\n%s%s", args, out.stdout, out.stderr)
	for _, secret := range []string{podSecret, wrongSecret, podPassword} {
		require.NotContains(s.t, out.stdout+out.stderr, secret)
	}
	return out
}

func jsonOf[T any](s shell, code int, args ...string) (result T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.exits(code, append([]string{"--json"}, args...)...).stdout), &result))
	return result
}

func saveFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// site is a deployment with one pod on it.
type site struct {
	*testserver.Deployment
	shell
	config fencecache.Config
	pod    *fencecache.Client
}

func newSite(t *testing.T, opts testserver.Options) *site {
	t.Helper()
	d := testserver.New(t, opts)
	cfg := fencecache.Config{
		URL: d.URL, Namespace: "test:shop", Secret: []byte(podSecret), CommandTimeout: slowMachine, Logger: slog.New(slog.DiscardHandler),
		Rueidis: func(o *rueidis.ClientOption) { o.TLSConfig = d.TLSConfig },
	}
	return &site{Deployment: d, config: cfg, shell: newShell(t, cfg).with("CA_FILE", d.CAFile), pod: startPod(t, cfg)}
}

func startPod(t *testing.T, cfg fencecache.Config) *fencecache.Client {
	t.Helper()
	pod, err := fencecache.Open(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = pod.Close() })
	return pod
}

// admin sends a command to every primary.
func (s *site) admin(words ...string) (replies []rueidis.RedisResult) {
	s.t.Helper()
	primaries, err := s.Primaries(s.t.Context())
	require.NoError(s.t, err)
	for _, node := range primaries {
		reply := node.Do(s.t.Context(), words...)
		require.NoError(s.t, reply.Error())
		replies = append(replies, reply)
	}
	return replies
}

func (s *site) redisKeys() (names []string) {
	s.t.Helper()
	for _, reply := range s.admin("KEYS", "*") {
		some, err := reply.AsStrSlice()
		require.NoError(s.t, err)
		names = append(names, some...)
	}
	return names
}

// awaitFleet waits until so many identities are listed, which a pod's first read does not wait long for.
func (s *site) awaitFleet(identities int64) {
	s.t.Helper()
	key := keys.Fleet(s.config.Namespace)
	node, err := s.PrimaryOf(s.t.Context(), key)
	require.NoError(s.t, err)
	poll.Await(s.t, "the identities are listed", func() bool {
		n, _ := node.Do(s.t.Context(), "HLEN", key).AsInt64()
		return n == identities
	})
}

// words is a region whose value is a number that the test chooses, and is its own revision.
type words struct {
	*fencecache.Region[string, int64]
	t *testing.T
}

// newWords makes the region "product". It tags the key "a:b" with "a" and "tagged".
func newWords(t *testing.T, pod *fencecache.Client) words {
	t.Helper()
	region, err := fencecache.NewRegion(pod, "product", fencecache.RegionConfig[string, int64]{
		SoftTTL: time.Hour, HardTTL: 2 * time.Hour, DisableJitter: true, Revision: func(v int64) int64 { return v },
		Tags: func(key string) []string {
			if tenant, _, found := strings.Cut(key, ":"); found {
				return []string{tenant, "tagged"}
			}
			return nil
		},
	})
	require.NoError(t, err)
	return words{region, t}
}

// read returns the keys' values while the source holds one value for all.
func (w words) read(source int64, keys ...string) (values []int64) {
	w.t.Helper()
	found, err := w.GetOrLoadMany(w.t.Context(), keys, func(_ context.Context, missing []string) (map[string]int64, error) {
		loaded := map[string]int64{}
		for _, key := range missing {
			loaded[key] = source
		}
		return loaded, nil
	})
	require.NoError(w.t, err)
	for _, key := range keys {
		values = append(values, found[key])
	}
	return values
}
