package conformance

import (
	"context"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
)

var (
	writeOldIdentity   = fencecache.Identity{Secret: []byte("the secret before rotation"), KeyVersion: 1}
	writeNewIdentities = map[string]fencecache.Identity{
		"secret":  {Secret: []byte("the secret after rotation"), KeyVersion: 1},
		"version": {Secret: writeOldIdentity.Secret, KeyVersion: 2},
	}
)

func writeAs(own fencecache.Identity, also *fencecache.Identity) func(*fencecache.Config) {
	return func(c *fencecache.Config) {
		c.Secret, c.KeyVersion, c.AlsoInvalidate = own.Secret, own.KeyVersion, also
	}
}

// writeReadUntilListed reads on the first pod of a namespace, and waits until Redis lists its identity.
func writeReadUntilListed(e *env, pod *products) {
	e.t.Helper()
	writeFetch(e.t, pod, 99, writeGives(product{}))
	writeAwait(e.t, "the pod is listed", func() bool { return len(writeRedisKeys(e, "#fleet*")) > 0 })
}

func TestRotationHasNoOldReadInAnyPhase(t *testing.T) {
	onSome(t, []string{"miniredis", "acl"}, func(t *testing.T, e *env) {
		for what, next := range writeNewIdentities {
			phases := []func(*fencecache.Config){
				writeAs(writeOldIdentity, nil), writeAs(writeOldIdentity, &next), writeAs(next, &writeOldIdentity), writeAs(next, nil),
			}
			for phase := range len(phases) - 1 {
				e := &env{Deployment: e.Deployment, t: t, namespace: e.namespace + ":" + what + ":" + "abc"[phase:phase+1]}
				db, fleet := newSource(), []*products{e.products(writeRevised, phases[phase]), e.products(writeRevised, phases[phase+1])}
				row := db.commit(1, 10000)
				ways := maps.Clone(invalidations)
				ways["set"] = func(ctx context.Context, r *products) error { _, err := r.SetIfNewer(ctx, 1, row); return err }
				for name, invalidate := range ways {
					for _, writer := range fleet {
						for _, pod := range fleet {
							warm(t, pod, 1, db)
						}
						old := row
						row = db.commit(1, row.Price+1)
						require.NoError(t, invalidate(t.Context(), writer), "%s, phase %d, %s", what, phase, name)
						load := db.load
						if name == "set" {
							load = writeCatchesUp(old, row)
						}
						for _, pod := range fleet {
							require.Equal(t, row, writeFetch(t, pod, 1, load).Value, "%s, phase %d, %s", what, phase, name)
						}
					}
				}
			}
		}
	})
}

func TestFailedInvalidationIsRetriedUnderBothIdentities(t *testing.T) {
	onSome(t, writeOneServer, func(t *testing.T, e *env) {
		next := writeNewIdentities["secret"]
		db, reader := newSource(), e.products(writeRevised, writeAs(next, &writeOldIdentity))
		writer := newWritePod(e, writeRevised, writeAs(writeOldIdentity, &next))
		db.commit(1, 10000)
		warm(t, reader, 1, db)
		writer.isolate()
		row := db.commit(1, 12000)
		_, err := writer.SetIfNewer(t.Context(), 1, row)
		require.ErrorIs(t, err, fencecache.ErrNotApplied)
		writer.rejoin()
		require.Equal(t, row, fetch(t, reader, 1, db).Value)
	})
}

func TestRollbackAfterTheOldIdentityWasDropped(t *testing.T) {
	onSome(t, writeOneServer, func(t *testing.T, e *env) {
		next := writeNewIdentities["secret"]
		db, before := newSource(), e.products(productConfig{}, writeAs(writeOldIdentity, &next))
		old := db.commit(1, 10000)
		fetch(t, before, 1, db)
		row := db.commit(1, 12000)
		_ = e.products(productConfig{}, writeAs(next, nil)).Invalidate(t.Context(), 1) // a mismatch while the first pod is listed
		require.Equal(t, old, fetch(t, before, 1, db).Value, "the old identity has missed a write")

		require.NoError(t, e.products(productConfig{}, writeAs(next, &writeOldIdentity)).InvalidateRegion(t.Context()))
		require.Equal(t, row, fetch(t, before, 1, db).Value)
	})
}

func TestInvalidationUnderAForeignIdentityIsAnError(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		running := e.products(writeRevised, writeAs(writeOldIdentity, nil))
		writeReadUntilListed(e, running)
		for what, wrong := range writeNewIdentities {
			writer := e.products(writeRevised, writeAs(wrong, nil))
			for name, invalidate := range invalidations {
				err := invalidate(t.Context(), writer)
				require.ErrorIs(t, err, fencecache.ErrIdentityMismatch, "%s, %s", what, name)
				require.NotContains(t, err.Error(), "rotation", "no secret is quoted")
			}
			_, err := writer.SetIfNewer(t.Context(), 1, product{})
			require.ErrorIs(t, err, fencecache.ErrIdentityMismatch, what)
		}
		require.NoError(t, running.Invalidate(t.Context(), 1), "a client that only invalidates is not listed")
	})
}

// A relay with the wrong secret that is up before the pods are.
func TestMismatchIsNoticedByAClientThatStartedFirst(t *testing.T) {
	onSome(t, writeOneServer, func(t *testing.T, e *env) {
		relay := e.products(productConfig{}, writeAs(writeNewIdentities["secret"], nil))
		require.NoError(t, relay.Invalidate(t.Context(), 1))
		writeReadUntilListed(e, e.products(productConfig{}, writeAs(writeOldIdentity, nil)))
		require.ErrorIs(t, relay.Invalidate(fencecache.WithoutFenceWait(t.Context()), 1), fencecache.ErrIdentityMismatch)
	})
}
