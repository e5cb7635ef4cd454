package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const rollbackTimeout = 5 * time.Second

// Beginner is a *pgxpool.Pool or a *pgx.Conn.
type Beginner interface {
	BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error)
}

// SQLBeginner is a *sql.DB or a *sql.Conn.
type SQLBeginner interface {
	BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error)
}

// Transact runs write in a transaction, enqueues the invalidation that it
// returns, commits, and then invalidates at once. After a nil error no read on
// any pod returns the old values. The rows stay for the relay either way.
//
// write must not end the transaction. If it fails or panics, the transaction is rolled back.
//
// An error matches its cause and one of [ErrNotCommitted], [ErrCommitUnknown] and [ErrInvalidationPending].
func (o *Outbox) Transact(ctx context.Context, db Beginner, options pgx.TxOptions, write func(pgx.Tx) (Invalidation, error)) error {
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotCommitted, err)
	}
	return o.transact(ctx, pgxTx{tx}, func() (Invalidation, error) { return write(tx) })
}

// TransactSQL is [Outbox.Transact] for database/sql. The options may be nil.
func (o *Outbox) TransactSQL(ctx context.Context, db SQLBeginner, options *sql.TxOptions, write func(*sql.Tx) (Invalidation, error)) error {
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotCommitted, err)
	}
	return o.transact(ctx, sqlTx{tx}, func() (Invalidation, error) { return write(tx) })
}

func (o *Outbox) transact(ctx context.Context, tx transaction, write func() (Invalidation, error)) error {
	defer rollback(ctx, tx)
	inv, err := write()
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotCommitted, err)
	}
	if err := o.enqueue(ctx, tx, inv); alreadyEnded(err) {
		return o.unknown(ctx, inv, fmt.Errorf("the transaction was ended before its rows were written: %w", err))
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrNotCommitted, err)
	}
	if err := tx.Commit(ctx); rolledBack(err) {
		return fmt.Errorf("%w: %w", ErrNotCommitted, err)
	} else if err != nil {
		return o.unknown(ctx, inv, err)
	}
	if err := o.apply(ctx, inv); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidationPending, err)
	}
	return nil
}

// unknown invalidates in case the commit happened. If it is still under way,
// the relay invalidates again when it is done.
func (o *Outbox) unknown(ctx context.Context, inv Invalidation, cause error) error {
	return errors.Join(fmt.Errorf("%w: %w", ErrCommitUnknown, cause), o.apply(ctx, inv.withoutFloors()))
}

func (o *Outbox) apply(ctx context.Context, inv Invalidation) error {
	targets, err := inv.targets(o.client.Namespace())
	if err != nil {
		return err
	}
	return o.client.Invalidate(ctx, targets...)
}

// rollback does nothing to a transaction that has ended. When it fails the
// driver drops the connection, which rolls back too.
func rollback(ctx context.Context, tx transaction) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	_ = tx.Rollback(ctx)
}
