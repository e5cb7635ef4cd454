package outbox_test

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/outbox"
)

// transact runs statements and then last in a transaction, through one of the two drivers.
type transact func(ctx context.Context, p *pod, db *pgxpool.Pool, statements string, last func(commit func() error) (outbox.Invalidation, error)) error

var drivers = map[string]transact{
	"pgx": func(ctx context.Context, p *pod, db *pgxpool.Pool, statements string, last func(func() error) (outbox.Invalidation, error)) error {
		return p.box.Transact(ctx, db, pgx.TxOptions{}, func(tx pgx.Tx) (outbox.Invalidation, error) {
			if _, err := tx.Exec(ctx, statements); err != nil {
				return outbox.Invalidation{}, err
			}
			return last(func() error { return tx.Commit(ctx) })
		})
	},
	"sql": func(ctx context.Context, p *pod, pool *pgxpool.Pool, statements string, last func(func() error) (outbox.Invalidation, error)) error {
		db := stdlib.OpenDBFromPool(pool)
		defer db.Close()
		return p.box.TransactSQL(ctx, db, nil, func(tx *sql.Tx) (outbox.Invalidation, error) {
			if _, err := tx.ExecContext(ctx, statements); err != nil {
				return outbox.Invalidation{}, err
			}
			return last(tx.Commit)
		})
	},
}

func eachDriver(t *testing.T, test func(t *testing.T, w *world, writer, reader *pod, run transact)) {
	t.Helper()
	for name, run := range drivers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			writer, reader := w.pod(), w.pod()
			w.awaitCached(1, 10000, writer, reader)
			test(t, w, writer, reader, run)
		})
	}
}

func returning(inv outbox.Invalidation, err error) func(func() error) (outbox.Invalidation, error) {
	return func(func() error) (outbox.Invalidation, error) { return inv, err }
}

func requireOnly(t *testing.T, err, want error) {
	t.Helper()
	for _, kind := range []error{outbox.ErrNotCommitted, outbox.ErrCommitUnknown, outbox.ErrInvalidationPending} {
		require.Equal(t, errors.Is(want, kind), errors.Is(err, kind), "want only %q, got %v", want, err)
	}
}

func TestTransactIsReadAtOnceWithNoRelay(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, w *world, writer, reader *pod, run transact) {
		for i, inv := range []outbox.Invalidation{
			outbox.Keys(writer.prices, 2, 1), outbox.Tags("shelf:1"), outbox.Region(writer.prices),
			outbox.NamedKeys("price", "1"), outbox.NamedRegion("price"),
			outbox.Join(outbox.Invalidation{}, outbox.Before(writer.prices, 1, 10006)),
		} {
			require.NoError(t, run(t.Context(), writer, w.db, "UPDATE prices SET cents = cents + 1", returning(inv, nil)))
			require.EqualValues(t, 10001+i, reader.price(1))
			require.EqualValues(t, 10001+i, writer.price(1))
		}
		require.Equal(t, 7, w.rowsWhere("true"))
	})
}

func TestTransactThatDoesNotCommitInvalidatesNothing(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, w *world, writer, reader *pod, run transact) {
		ctx, inv := t.Context(), outbox.Keys(writer.prices, 1)
		w.exec("CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")

		own := errors.New("out of stock")
		err := run(ctx, writer, w.db, raisePrice, returning(inv, own))
		requireOnly(t, err, outbox.ErrNotCommitted)
		require.ErrorIs(t, err, own)

		err = run(ctx, writer, w.db, raisePrice, returning(outbox.Join(inv, outbox.Tags(strings.Repeat("x", 64<<10+1))), nil))
		requireOnly(t, err, outbox.ErrNotCommitted)
		require.ErrorIs(t, err, fencecache.ErrInvalidKey)

		refusedAtCommit := raisePrice + "; INSERT INTO once VALUES (1), (1)"
		requireOnly(t, run(ctx, writer, w.db, refusedAtCommit, returning(inv, nil)), outbox.ErrNotCommitted)

		require.PanicsWithValue(t, "bug", func() {
			_ = run(ctx, writer, w.db, raisePrice, func(func() error) (outbox.Invalidation, error) { panic("bug") })
		})

		ending, cancel := context.WithCancel(ctx)
		requireOnly(t, run(ending, writer, w.db, raisePrice, func(func() error) (outbox.Invalidation, error) {
			cancel()
			return inv, nil
		}), outbox.ErrNotCommitted)
		requireOnly(t, run(ending, writer, w.db, raisePrice, returning(inv, nil)), outbox.ErrNotCommitted)

		require.Equal(t, []int{10000}, query[int](w, "SELECT cents FROM prices WHERE id = 1 FOR UPDATE"))
		require.Zero(t, w.rowsWhere("true"))
		require.Equal(t, fencecache.OutcomeHit, reader.fetch(1).Outcome)
	})
}

func TestTransactWhoseCommitIsUnknown(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, w *world, writer, reader *pod, run transact) {
		commit := func(fault func(net.Conn, []byte) (int, error)) error {
			return run(t.Context(), writer, w.tapped("commit\x00", fault), raisePrice, returning(outbox.Before(writer.prices, 1, 12000), nil))
		}
		requireOnly(t, commit(loseRequest), outbox.ErrCommitUnknown)
		require.Zero(t, w.rowsWhere("true"))
		w.awaitCached(1, 10000, reader) // which a floor of 12000 would refuse

		requireOnly(t, commit(loseAnswer), outbox.ErrCommitUnknown)
		require.EqualValues(t, 12000, reader.price(1))
		require.Equal(t, 1, w.rowsWhere("revision = 12000"))

		requireOnly(t, run(t.Context(), writer, w.db, "UPDATE prices SET cents = 13000", func(commit func() error) (outbox.Invalidation, error) {
			return outbox.Keys(writer.prices, 1), commit()
		}), outbox.ErrCommitUnknown)
		require.EqualValues(t, 13000, reader.price(1))
	})
}

func TestEnqueueFollowsTheCallersTransaction(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p, ctx := w.pod(), t.Context()
	db := stdlib.OpenDBFromPool(w.db)
	defer db.Close()

	tx := w.begin()
	require.NoError(t, p.box.Enqueue(ctx, tx, outbox.Keys(p.prices, 1)))
	require.ErrorContains(t, p.box.Enqueue(ctx, tx, outbox.Region[int, int](nil)), "region is nil")
	require.ErrorIs(t, p.box.Enqueue(ctx, tx, outbox.NamedKeys("no spaces", "1")), fencecache.ErrInvalidKey)
	require.NoError(t, tx.Rollback(ctx))
	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		require.Zero(t, w.rowsWhere("true"))
		tx, err := db.BeginTx(ctx, nil)
		require.NoError(t, err)
		require.NoError(t, p.box.EnqueueSQL(ctx, tx, outbox.Before(p.prices, 1, math.MaxInt64), outbox.Keys(p.prices, make([]int64, 5000)...)))
		require.NoError(t, end(tx))
	}
	require.Equal(t, 5001, w.rowsWhere("true"))
	require.Equal(t, 1, w.rowsWhere("revision = 9223372036854775807"))
}

func TestKeysAndTagsMayHoldAnyBytes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	p.relay(outbox.Config{})
	region, err := fencecache.NewRegion(p.client, "text", fencecache.RegionConfig[string, int]{
		SoftTTL: never, HardTTL: never, Tags: func(key string) []string { return []string{key} },
	})
	require.NoError(t, err)
	version := 0
	read := func(key string) int {
		got, err := region.GetOrLoad(t.Context(), key, func(context.Context, string) (int, error) { return version, nil })
		require.NoError(t, err)
		return got
	}
	for _, text := range []string{"", "\x00", "a\x00b", "\xff\xfe", `\x41`, `'); --"`, "é\r\n", strings.Repeat("\x80", 64<<10)} {
		for _, inv := range []outbox.Invalidation{outbox.Keys(region, text), outbox.Tags(text)} {
			old := read(text)
			version++
			require.Equal(t, old, read(text))
			p.enqueue(inv)
			w.awaitDrained()
			require.Equal(t, version, read(text), "%.20q", text)
		}
	}
}
