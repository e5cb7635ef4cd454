package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// queryError is an application's own wrapper, which hides its cause's text.
type queryError struct{ cause error }

func (e *queryError) Error() string { return "the query failed" }
func (e *queryError) Unwrap() error { return e.cause }

func failsWith(err error) func(context.Context, int64) (product, error) {
	return func(context.Context, int64) (product, error) { return product{}, err }
}

func TestADeletedRowIsNoStaleFallback(t *testing.T) {
	gormNotFound := errors.New("record not found")
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{})
		for _, noRows := range []error{sql.ErrNoRows, pgx.ErrNoRows, gormNotFound, &queryError{gormNotFound}, fmt.Errorf("scan: %s", pgx.ErrNoRows.Error())} {
			e.staleProduct(r)
			_, err := r.Fetch(t.Context(), 1, failsWith(noRows))
			require.Equal(t, noRows, err)
			_, err = r.Fetch(t.Context(), 1, failingLoad)
			require.ErrorIs(t, err, errSourceFailed, "nor is it one for a later failure")
		}
	})
}

func TestTheSourcesOwnNotFoundIsAnAbsence(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		r := region(t, e.pod(), "value", fencecache.RegionConfig[string, int]{NotFound: pgx.ErrNoRows, NegativeTTL: time.Minute})
		for key, cause := range map[string]error{"theirs": pgx.ErrNoRows, "ours": fencecache.ErrNotFound} {
			readFromEveryTier(t, r, key, 7, &queryError{cause}, func(got fencecache.Result[int], err error) {
				require.Zero(t, got.Value)
				for _, target := range []error{fencecache.ErrNotFound, pgx.ErrNoRows, sql.ErrNoRows} {
					require.ErrorIs(t, err, target, "from %v", got.Tier)
				}
				_, wrapped := errors.AsType[*queryError](err)
				require.Equal(t, got.Tier == fencecache.TierSource, wrapped)
			})
		}
	})
}

func TestALoadersErrorIsNeverStripped(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r, absent := e.products(productConfig{}), &queryError{fencecache.ErrNotFound}
		_, err := r.GetOrLoad(t.Context(), 1, failsWith(absent))
		require.Same(t, absent, err)

		_, err = r.GetOrLoadMany(t.Context(), []int64{2}, func(context.Context, []int64) (map[int64]product, error) { return nil, absent })
		require.ErrorIs(t, err, absent)
		require.ErrorAs(t, err, new(*queryError))
		require.NotErrorIs(t, err, fencecache.ErrNotFound, "it names no key")
	})
}

func TestADontCacheResultGoesToItsOwnCallerOnly(t *testing.T) {
	inTransaction := map[string]func(context.Context) (product, error){
		"a row":      func(context.Context) (product, error) { return product{Price: 1}, nil },
		"an absence": func(context.Context) (product, error) { return product{}, fencecache.ErrNotFound },
		"an error":   func(context.Context) (product, error) { return product{}, errors.New("the transaction is aborted") },
		"a row with a TTL set later": func(ctx context.Context) (product, error) {
			fencecache.SetTTL(ctx, time.Hour)
			fencecache.SetKeyTTL(ctx, int64(1), time.Hour)
			return product{Price: 1}, nil
		},
	}
	onThree(t, func(t *testing.T, e *env) {
		inner := e.products(productConfig{})
		for _, mode := range []fencecache.Mode{fencecache.ModeOn, fencecache.ModeInvalidateOnly} {
			r := e.products(productConfig{MaxWaitersPerKey: 3}, func(c *fencecache.Config) { c.Mode = mode })
			for name, query := range inTransaction {
				for _, nested := range []bool{false, true} {
					require.NoError(t, r.Invalidate(t.Context(), 1, 2))
					private := func(ctx context.Context, _ int64) (product, error) {
						fencecache.DontCache(ctx)
						return query(ctx)
					}
					slow := pricedSource().slow()
					own := fetchAsync(t.Context(), r, 1, func(ctx context.Context, id int64) (product, error) {
						if _, _ = slow.load(ctx, id); nested {
							return inner.GetOrLoad(ctx, 2, private)
						}
						return private(ctx, id)
					})
					mustArrive(t, slow.read)
					missing := map[fencecache.Mode]int{fencecache.ModeOn: 2, fencecache.ModeInvalidateOnly: 3}[mode]
					others := addWaiters(t, r, missing)
					close(slow.resume)

					want, wantErr := query(t.Context())
					got := mustArrive(t, own)
					require.Equal(t, want, got.Value, name)
					require.Equal(t, wantErr, got.err, name)
					for range missing {
						require.ErrorIs(t, mustArrive(t, others).err, errSourceFailed, "%s: each runs its own loader", name)
					}
				}
			}
		}
	})
}

func TestAValueThatCannotBeEncodedIsReturnedUncachedAndReported(t *testing.T) {
	type settings struct{ Extra map[string]func() }
	onTwo(t, func(t *testing.T, e *env) {
		for name, encode := range map[string]func() error{"refuses": func() error { return errSourceFailed }, "panics": func() error { panic("boom") }} {
			var w podTelemetry
			client := e.pod(w.install)
			r := region(t, client, "product", fencecache.RegionConfig[int64, *settings]{Codec: failingCodec[*settings]{encode}})
			for range 2 {
				loaded := &settings{}
				got := fetchWith(t, r, 1, gives(loaded))
				require.Same(t, loaded, got.Value, name)
				require.Equal(t, fencecache.FillUnencodable, got.Fill, name)
				require.Empty(t, e.productEntry(1).envelope().Body, name)
			}
			require.EqualValues(t, 2, productStats(client).Fills[fencecache.FillUnencodable])
			require.Contains(t, w.log.String(), "cannot be encoded")
		}
	})
}

// failingCodec can neither encode nor copy.
type failingCodec[V any] struct{ encode func() error }

func (c failingCodec[V]) Encode(V) ([]byte, error)   { return nil, c.encode() }
func (failingCodec[V]) Decode([]byte) (v V, _ error) { return v, errSourceFailed }
func (failingCodec[V]) Clone(V) V                    { panic("only what Encode accepted may be cloned") }
func (failingCodec[V]) Shape() string                { return "failing" }

func TestRefreshesOfAFailingSourceBackOffOnEveryPod(t *testing.T) {
	onThree(t, func(t *testing.T, e *env) {
		for name, cfg := range map[string]productConfig{"default": {}, "background": {BackgroundRefresh: true}, "no lease": {DisableLease: true}} {
			var pods []*products
			for range 8 {
				pods = append(pods, e.products(cfg))
			}
			db := e.staleProduct(pods[0])
			var calls atomic.Int64
			failing := func(ctx context.Context, id int64) (product, error) {
				calls.Add(1)
				return failingLoad(ctx, id)
			}
			poll.Await(t, "the failure is reported", func() bool { return fetchWith(t, pods[0], 1, failing).Outcome == fencecache.OutcomeStaleFallback })
			fallbacks := 0
			for i := range 200 {
				got := fetchWith(t, pods[i%len(pods)], 1, failing)
				require.EqualValues(t, 10000, got.Value.Price, name)
				if got.Outcome == fencecache.OutcomeStaleFallback {
					fallbacks++
				}
			}
			require.LessOrEqual(t, calls.Load(), int64(20), name)
			require.Greater(t, fallbacks, 100, name)
			poll.Await(t, "the source is tried again", func() bool { return fetch(t, pods[1], 1, db).Value.Price == 12000 })
		}
	})
}

func TestThePauseOfRefreshesHoldsUpNoMissAndHidesNoError(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{LeaseWait: time.Hour})
		db := e.staleProduct(r)
		mustGive(t, fetchAsync(t.Context(), r, 1, failingLoad), 10000, fencecache.OutcomeStaleFallback)
		require.NoError(t, r.Invalidate(t.Context(), 1))
		mustGive(t, fetchAsync(t.Context(), r, 1, db.load), 12000, fencecache.OutcomeLoaded)

		strict := e.products(productConfig{DisableStaleFallback: true})
		e.staleProduct(strict)
		for range 3 {
			_, err := strict.Fetch(t.Context(), 1, failingLoad)
			require.ErrorIs(t, err, errSourceFailed)
		}
	})
}

// No load ends until all have begun, which they cannot if they take turns.
func TestWhenTheHolderFailsItsWaitersLoadTogether(t *testing.T) {
	const waiters = 7
	onSome(t, []string{"miniredis", "redis7-standalone", "valkey8-cluster", "no-tracking"}, func(t *testing.T, e *env) {
		cfg, slow := productConfig{LoadTimeout: time.Hour}, pricedSource().slow()
		reads := []<-chan fetched{fetchAsync(t.Context(), e.products(cfg), 1, func(ctx context.Context, id int64) (product, error) {
			_, _ = slow.load(ctx, id)
			return failingLoad(ctx, id)
		})}
		mustArrive(t, slow.read)
		var begun sync.WaitGroup
		begun.Add(waiters)
		for range waiters {
			client := e.pod()
			reads = append(reads, fetchAsync(t.Context(), region(t, client, "product", cfg), 1, func(ctx context.Context, id int64) (product, error) {
				begun.Done()
				begun.Wait()
				return failingLoad(ctx, id)
			}))
			poll.Await(t, "the pod waits for the lease", func() bool { return productStats(client).LeasesContended == 1 })
		}
		close(slow.resume)
		for _, read := range reads {
			require.ErrorIs(t, mustArrive(t, read).err, errSourceFailed)
		}
	})
}

func TestLoadsThatNeedEachOtherFailAtOnce(t *testing.T) {
	onTwo(t, func(t *testing.T, e *env) {
		client, cfg := e.pod(), productConfig{LoadTimeout: time.Hour}
		regions := []*products{region(t, client, "product", cfg), region(t, client, "other", cfg)}
		for _, callers := range []int64{2, 3, 5} {
			var begun sync.WaitGroup
			begun.Add(int(callers))
			var reads []<-chan fetched
			for id := range callers {
				reads = append(reads, fetchAsync(t.Context(), regions[id%2], id, func(ctx context.Context, id int64) (product, error) {
					begun.Done()
					begun.Wait()
					next := (id + 1) % callers
					return regions[next%2].GetOrLoad(ctx, next, failingLoad)
				}))
			}
			for _, read := range reads {
				require.ErrorIs(t, mustArrive(t, read).err, fencecache.ErrRecursiveLoad)
			}
		}
	})
}

// rowError reads a field, so its Error method panics on a nil pointer.
type rowError struct{ table string }

func (e *rowError) Error() string { return e.table }

func TestALoadersNilPointerInAnErrorIsOnlyAnError(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{})
		e.staleProduct(r)
		var typedNil *rowError
		mustGive(t, fetchAsync(t.Context(), r, 1, failsWith(typedNil)), 10000, fencecache.OutcomeStaleFallback)
		_, err := r.GetOrLoad(t.Context(), 2, failsWith(typedNil))
		require.ErrorAs(t, err, &typedNil)
	})
}

func TestANestedBatchsNoRowsIsNotTheOuterKeysAbsence(t *testing.T) {
	onOne(t, func(t *testing.T, e *env) {
		r := e.products(productConfig{NotFound: sql.ErrNoRows})
		_, err := r.GetOrLoad(t.Context(), 1, func(ctx context.Context, _ int64) (product, error) {
			_, err := r.GetOrLoadMany(ctx, []int64{2}, func(context.Context, []int64) (map[int64]product, error) { return nil, sql.ErrNoRows })
			return product{}, err
		})
		require.ErrorIs(t, err, sql.ErrNoRows)
		require.NotErrorIs(t, err, fencecache.ErrNotFound)
		require.True(t, fetch(t, r, 1, pricedSource()).Stored)
	})
}
