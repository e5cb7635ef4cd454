package outbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// With keys of the largest size, this keeps a statement under PostgreSQL's 1 GB.
const rowsPerInsert = 4096

// The rows are one JSON parameter, because database/sql drivers share no way to pass arrays.
const insertSQL = `INSERT INTO %s (format, namespace, kind, region, key, revision)
SELECT %d, $1::text, kind, region, pg_catalog.decode(key, 'base64'), revision
FROM pg_catalog.json_to_recordset($2::text::json) AS r (kind text, region text, key text, revision bigint)`

// Enqueue writes invalidations in the caller's transaction. A relay applies
// them soon after the commit, and a rollback leaves none. Roll back if it
// fails. To read your own write at once, use [Outbox.Transact].
func (o *Outbox) Enqueue(ctx context.Context, tx pgx.Tx, invalidations ...Invalidation) error {
	return o.enqueue(ctx, pgxTx{tx}, Join(invalidations...))
}

// EnqueueSQL is [Outbox.Enqueue] for database/sql.
func (o *Outbox) EnqueueSQL(ctx context.Context, tx *sql.Tx, invalidations ...Invalidation) error {
	return o.enqueue(ctx, sqlTx{tx}, Join(invalidations...))
}

func (o *Outbox) enqueue(ctx context.Context, tx transaction, inv Invalidation) error {
	namespace := o.client.Namespace()
	if _, err := inv.targets(namespace); err != nil {
		return err
	}
	for part := range slices.Chunk(inv.rows, rowsPerInsert) {
		rows, err := json.Marshal(part)
		if err == nil {
			err = tx.exec(ctx, fmt.Sprintf(insertSQL, o.table, format), namespace, string(rows))
		}
		if err != nil {
			return o.failed("writing to", err)
		}
	}
	return nil
}

// transaction is what pgx and database/sql have in common.
type transaction interface {
	exec(ctx context.Context, statement string, args ...any) error
	Commit(ctx context.Context) error
	Rollback(ctx context.Context) error
}

type pgxTx struct{ pgx.Tx }

func (t pgxTx) exec(ctx context.Context, statement string, args ...any) error {
	_, err := t.Exec(ctx, statement, args...)
	return err
}

type sqlTx struct{ tx *sql.Tx }

func (t sqlTx) exec(ctx context.Context, statement string, args ...any) error {
	_, err := t.tx.ExecContext(ctx, statement, args...)
	return err
}

func (t sqlTx) Commit(context.Context) error   { return t.tx.Commit() }
func (t sqlTx) Rollback(context.Context) error { return t.tx.Rollback() }
