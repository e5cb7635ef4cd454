package testserver_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

const key = "test:shop:cache:{a}:1"

// connect reaches a deployment as an application would.
func connect(t *testing.T, d *testserver.Deployment) rueidis.Client {
	t.Helper()
	option, err := rueidis.ParseURL(d.URL)
	require.NoError(t, err)
	option.TLSConfig, option.Sentinel.TLSConfig = d.TLSConfig, d.TLSConfig
	option.DisableCache = d.Options.DenyTracking || d.Miniredis != nil
	client, err := rueidis.NewClient(option)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func set(t *testing.T, client rueidis.Client, key, value string) {
	t.Helper()
	require.NoError(t, client.Do(t.Context(), client.B().Set().Key(key).Value(value).Build()).Error())
}

func get(t *testing.T, node *testserver.Node, key string) string {
	t.Helper()
	value, err := node.Do(t.Context(), "GET", key).ToString()
	require.NoError(t, err)
	return value
}

func TestFreezeKillAndStart(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]testserver.Options{
		"miniredis":    {Engine: testserver.Miniredis, TLS: true, Password: "p w@:/"},
		"redis7":       {Password: "p w@:/"},
		"host network": {Engine: testserver.Valkey8, HostNetwork: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, d := t.Context(), testserver.New(t, opts)
			node := d.Nodes()[0]
			set(t, connect(t, d), key, "old")

			require.NoError(t, node.Freeze(ctx))
			shortCtx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			defer cancel()
			require.ErrorIs(t, node.Do(shortCtx, "GET", key).Error(), context.DeadlineExceeded)
			require.NoError(t, node.Thaw(ctx))
			assert.Equal(t, "old", get(t, node, key))

			if d.Miniredis == nil {
				require.NoError(t, node.Snapshot(ctx))
				set(t, node.Admin, key, "new")
			}
			require.NoError(t, node.Kill(ctx))
			require.Error(t, node.Do(ctx, "PING").Error())
			require.NoError(t, node.Start(ctx))
			assert.Equal(t, "old", get(t, node, key))

			require.NoError(t, node.Freeze(ctx), "closing must cope with a frozen node")
		})
	}
}

func TestRestrictedAccount(t *testing.T) {
	t.Parallel()
	d := testserver.New(t, testserver.Options{ACL: true, DenyTracking: true, DenyInfo: true, Args: []string{"--maxmemory", "8mb"}})
	client := connect(t, d)

	set(t, client, key, "1")
	for _, command := range [][]string{{"GET", "other"}, {"FLUSHALL"}, {"INFO"}, {"CLIENT", "TRACKING", "ON"}} {
		require.ErrorContains(t, client.Do(t.Context(), client.B().Arbitrary(command...).Build()).Error(), "NOPERM", command)
	}
	memory, err := d.Nodes()[0].Info(t.Context(), "memory")
	require.NoError(t, err)
	assert.Equal(t, "8388608", memory["maxmemory"])
}

func TestStartRefusesWhatMiniredisLacks(t *testing.T) {
	t.Parallel()
	_, err := testserver.Start(t.Context(), testserver.Options{Engine: testserver.Miniredis, Topology: testserver.Cluster})
	require.ErrorContains(t, err, "miniredis is standalone")
}

func TestEachPostgresURLIsAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	for range 2 {
		conn, err := pgx.Connect(t.Context(), testserver.PostgresURL(t))
		require.NoError(t, err)
		_, err = conn.Exec(t.Context(), "CREATE TABLE product (id bigint)")
		require.NoError(t, err)
		require.NoError(t, conn.Close(t.Context()))
	}
}
