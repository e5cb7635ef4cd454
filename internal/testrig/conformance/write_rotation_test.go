package conformance

import (
	"context"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

var (
	oldIdentity   = fencecache.Identity{Secret: []byte("the secret before rotation"), KeyVersion: 1}
	newIdentities = map[string]fencecache.Identity{
		"secret":  {Secret: []byte("the secret after rotation"), KeyVersion: 1},
		"version": {Secret: oldIdentity.Secret, KeyVersion: 2},
	}
)

func withIdentity(own fencecache.Identity, also *fencecache.Identity) func(*fencecache.Config) {
	return func(c *fencecache.Config) {
		c.Secret, c.KeyVersion, c.AlsoInvalidate = own.Secret, own.KeyVersion, also
	}
}

// readUntilListed reads on the first pod of a namespace, and waits until Redis lists its identity.
func readUntilListed(e *env, pod *products) {
	e.t.Helper()
	fetchWith(e.t, pod, 99, gives(product{}))
	poll.Await(e.t, "the pod is listed", func() bool { return len(e.keysMatching("#fleet*")) > 0 })
}

func TestRotationHasNoOldReadInAnyPhase(t *testing.T) {
	onSome(t, []string{"miniredis", "acl"}, func(t *testing.T, e *env) {
		for what, next := range newIdentities {
			phases := []func(*fencecache.Config){
				withIdentity(oldIdentity, nil), withIdentity(oldIdentity, &next), withIdentity(next, &oldIdentity), withIdentity(next, nil),
			}
			for phase := range len(phases) - 1 {
				e := &env{Deployment: e.Deployment, t: t, namespace: e.namespace + ":" + what + ":" + "abc"[phase:phase+1]}
				db, fleet := newSource(), []*products{e.products(revised, phases[phase]), e.products(revised, phases[phase+1])}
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
							load = catchesUp(old, row)
						}
						for _, pod := range fleet {
							require.Equal(t, row, fetchWith(t, pod, 1, load).Value, "%s, phase %d, %s", what, phase, name)
						}
					}
				}
			}
		}
	})
}

func TestFailedInvalidationIsRetriedUnderBothIdentities(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		next := newIdentities["secret"]
		db, reader := newSource(), e.products(revised, withIdentity(next, &oldIdentity))
		writer := newGatedPod(e, revised, withIdentity(oldIdentity, &next))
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
	onOne(t, func(t *testing.T, e *env) {
		next := newIdentities["secret"]
		db, before := newSource(), e.products(productConfig{}, withIdentity(oldIdentity, &next))
		old := db.commit(1, 10000)
		fetch(t, before, 1, db)
		row := db.commit(1, 12000)
		_ = e.products(productConfig{}, withIdentity(next, nil)).Invalidate(t.Context(), 1) // a mismatch while the first pod is listed
		require.Equal(t, old, fetch(t, before, 1, db).Value, "the old identity has missed a write")

		require.NoError(t, e.products(productConfig{}, withIdentity(next, &oldIdentity)).InvalidateRegion(t.Context()))
		require.Equal(t, row, fetch(t, before, 1, db).Value)
	})
}

func TestInvalidationUnderAForeignIdentityIsAnError(t *testing.T) {
	each(t, func(t *testing.T, e *env) {
		running := e.products(revised, withIdentity(oldIdentity, nil))
		readUntilListed(e, running)
		for what, wrong := range newIdentities {
			writer := e.products(revised, withIdentity(wrong, nil))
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
	onOne(t, func(t *testing.T, e *env) {
		relay := e.products(productConfig{}, withIdentity(newIdentities["secret"], nil))
		require.NoError(t, relay.Invalidate(t.Context(), 1))
		readUntilListed(e, e.products(productConfig{}, withIdentity(oldIdentity, nil)))
		require.ErrorIs(t, relay.Invalidate(fencecache.WithoutFenceWait(t.Context()), 1), fencecache.ErrIdentityMismatch)
	})
}
