package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const backlogSQL = `SELECT count(*) FILTER (WHERE live AND format <= %[2]d), count(*) FILTER (WHERE live AND format > %[2]d),
  count(*) FILTER (WHERE NOT live),
  greatest(clock_timestamp() - min(created_at) FILTER (WHERE live AND isfinite(created_at)), '0')
FROM (SELECT format, created_at, retry_at < 'infinity' AS live FROM %[1]s WHERE namespace = $1) AS mine`

// Backlog is the rows of one namespace that are still in the table.
type Backlog struct {
	// Pending rows await a relay, or a retry.
	Pending int64
	// NewerFormat rows were written by a later release, and await its relay.
	NewerFormat int64
	// Bad rows cannot be applied. They stay until somebody mends or deletes them.
	Bad int64
	// Lag is the time since the oldest row that is not bad was written, or 0.
	Lag time.Duration
}

// Querier is a *pgxpool.Pool, a *pgx.Conn or a pgx.Tx.
type Querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Backlog counts the namespace's committed rows.
func (o *Outbox) Backlog(ctx context.Context, db Querier) (Backlog, error) {
	var b Backlog
	counts := db.QueryRow(ctx, fmt.Sprintf(backlogSQL, o.table, format), o.client.Namespace())
	if err := counts.Scan(&b.Pending, &b.NewerFormat, &b.Bad, &b.Lag); err != nil {
		return Backlog{}, o.failed("reading", err)
	}
	return b, nil
}
