package testserver_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func primaryAndReplica(t *testing.T, d *testserver.Deployment) (primary, replica *testserver.Node) {
	t.Helper()
	primary, err := d.PrimaryOf(t.Context(), key)
	require.NoError(t, err)
	replica, err = d.ReplicaOf(t.Context(), primary)
	require.NoError(t, err)
	return primary, replica
}

func TestFailovers(t *testing.T) {
	t.Parallel()
	for _, opts := range []testserver.Options{
		{Engine: testserver.Redis8, Topology: testserver.Cluster, TLS: true, Password: "secret"},
		{Engine: testserver.Valkey8, Topology: testserver.Sentinel, TLS: true, Password: "secret"},
	} {
		t.Run(string(opts.Topology), func(t *testing.T) {
			t.Parallel()
			ctx, d := t.Context(), testserver.New(t, opts)
			set(t, connect(t, d), key, "old")

			t.Run("graceful", func(t *testing.T) {
				primary, replica := primaryAndReplica(t, d)
				promoted, err := d.Failover(ctx, primary)
				require.NoError(t, err)
				assert.Same(t, replica, promoted)
				assert.Equal(t, "old", get(t, promoted, key))
			})

			t.Run("forced, to a replica that missed a write", func(t *testing.T) {
				primary, replica := primaryAndReplica(t, d)
				require.NoError(t, replica.CutOff(ctx))
				set(t, primary.Admin, key, "new")
				require.NoError(t, d.Promote(ctx, replica))
				assert.Equal(t, "old", get(t, replica, key))
				require.NoError(t, d.Heal(ctx))
			})

			t.Run("after a crash", func(t *testing.T) {
				primary, replica := primaryAndReplica(t, d)
				require.NoError(t, primary.Kill(ctx))
				require.NoError(t, d.WaitPromoted(ctx, replica))
				require.NoError(t, d.Heal(ctx))
				assert.Equal(t, "old", get(t, replica, key))
			})
		})
	}
}

func TestSlotMigration(t *testing.T) {
	t.Parallel()
	const sibling = key + ":sibling"
	ctx, d := t.Context(), testserver.New(t, testserver.Options{Topology: testserver.Cluster})
	client := connect(t, d)
	set(t, client, key, "1")
	set(t, client, sibling, "2")
	primaries, err := d.Primaries(ctx)
	require.NoError(t, err)
	require.Len(t, primaries, 3)

	migration, err := d.BeginMigration(ctx, testserver.Slot(key), primaries[0])
	require.NoError(t, err)
	require.NoError(t, migration.Move(ctx, key))
	require.ErrorContains(t, migration.From.Do(ctx, "GET", key).Error(), "ASK")
	assert.Equal(t, "2", get(t, migration.From, sibling))

	require.NoError(t, migration.Finish(ctx))
	owner, err := d.PrimaryOf(ctx, key)
	require.NoError(t, err)
	assert.Same(t, migration.To, owner)
	assert.Equal(t, "2", get(t, owner, sibling))

	require.NoError(t, d.MoveSlot(ctx, testserver.Slot(key), migration.From))
	assert.Equal(t, "1", get(t, migration.From, key))
}
