package outbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

const bytesPerBatch = 4 << 20

// beginSQL has the server end the session of a relay that goes silent, which
// frees its rows. A delete lost in a crash only repeats an invalidation, so the
// commit need not wait for the disk. The planner is held to the indexes, because
// its statistics are of a table that is nearly always empty.
const beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL idle_in_transaction_session_timeout = %[1]d; SET LOCAL statement_timeout = %[1]d; SET LOCAL tcp_user_timeout = %[1]d;
SET LOCAL synchronous_commit = off; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off`

// claimSQL keeps no position, so it finds a row however late it was committed.
// New rows have a retry_at of -infinity and so come before any retry. Texts are
// cut to just over their limits: a huge row is found bad without being read.
const claimSQL = `SELECT id, format, left(kind, 16), left(region, %[3]d + 1), substring(key FOR %[4]d + 1), revision
FROM (
  SELECT *, sum(least(coalesce(octet_length(key), 0), %[4]d)) OVER (ROWS UNBOUNDED PRECEDING) AS bytes
  FROM (
    SELECT id, format, kind, region, key, revision FROM %[1]s
    WHERE namespace = $1 AND retry_at <= now() AND format <= %[2]d
    ORDER BY retry_at, id LIMIT $2 FOR UPDATE SKIP LOCKED
  ) AS locked
) AS counted WHERE bytes <= %[5]d`

const deleteSQL = `DELETE FROM %s WHERE id = ANY ($1::bigint[])`

// keepSQL backs off from 0.1 s to 5 s. The cache need not wait that long: the
// relay's client retries by itself as soon as the node is back.
const keepSQL = `UPDATE %s SET attempts = attempts + 1, problem = $2, retry_at = CASE WHEN $3 THEN 'infinity'
  ELSE clock_timestamp() + least(0.1 * 2 ^ least(attempts, 6), 5) * interval '1 second' END
WHERE id = ANY ($1::bigint[])`

// relayBatch holds row locks from claim to delete, so a relay that dies frees its rows at once.
func (r *relay) relayBatch(ctx context.Context) (*batch, error) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.ClaimTimeout)
	defer cancel()
	tx, err := r.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: fmt.Sprintf(beginSQL, r.cfg.ClaimTimeout.Milliseconds())})
	if err != nil {
		return nil, r.failed("opening", err)
	}
	defer rollback(ctx, pgxTx{tx})

	if err := r.checkRights(ctx, tx); err != nil {
		return nil, r.failed("trying SELECT, UPDATE and DELETE on", err)
	}
	b, err := r.claim(ctx, tx)
	if err != nil {
		return nil, r.failed("reading", err)
	}
	if len(b.claims) == 0 {
		return b, nil
	}
	b.invalidate(ctx, r.client)
	if err := r.settle(ctx, tx, b); err != nil {
		r.permitted.Store(false)
		return nil, r.failed("updating", err)
	}
	r.report(ctx, b)
	return b, nil
}

// checkRights runs the statements of settle on no rows. A relay that could claim
// rows but not settle them would invalidate the same batch over and over.
func (r *relay) checkRights(ctx context.Context, tx pgx.Tx) error {
	if r.permitted.Load() {
		return nil
	}
	var statements pgx.Batch
	statements.Queue(fmt.Sprintf(deleteSQL, r.table), []int64{})
	statements.Queue(fmt.Sprintf(keepSQL, r.table), []int64{}, "", false)
	err := tx.SendBatch(ctx, &statements).Close()
	r.permitted.Store(err == nil)
	return err
}

func (r *relay) claim(ctx context.Context, tx pgx.Tx) (*batch, error) {
	rows, err := tx.Query(ctx, fmt.Sprintf(claimSQL, r.table, format, keys.MaxNameBytes, keys.MaxTextBytes, bytesPerBatch),
		r.client.Namespace(), r.cfg.BatchSize)
	if err != nil {
		return nil, err
	}
	var (
		b       = &batch{seen: map[fencecache.Target]bool{}}
		id      int64
		version int16
		stored  row
		bytes   int
	)
	tag, err := pgx.ForEachRow(rows, []any{&id, &version, &stored.Kind, &stored.Region, &stored.Key, &stored.Revision}, func() error {
		bytes += len(stored.Key)
		b.add(id, version, stored)
		return nil
	})
	b.more = b.more || tag.RowsAffected() == int64(r.cfg.BatchSize) || bytes > bytesPerBatch-keys.MaxTextBytes
	return b, err
}

// settle deletes the rows that were applied, marks the others, and commits, even if the relay is stopping.
func (r *relay) settle(ctx context.Context, tx pgx.Tx, b *batch) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.cfg.ClaimTimeout)
	defer cancel()

	type verdict struct {
		fate    fate
		problem string
	}
	ids := map[verdict][]int64{}
	for _, c := range b.claims {
		v := verdict{c.fate, c.problem}
		ids[v] = append(ids[v], c.id)
	}
	var statements pgx.Batch
	for v, group := range ids {
		if v.fate == applied {
			statements.Queue(fmt.Sprintf(deleteSQL, r.table), group)
		} else {
			statements.Queue(fmt.Sprintf(keepSQL, r.table), group, printable(v.problem), v.fate == bad)
		}
	}
	if err := tx.SendBatch(ctx, &statements).Close(); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// printable makes an error's text fit a text column in any encoding.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r < ' ':
			return ' '
		case r > '~':
			return '?'
		}
		return r
	}, text)
}
