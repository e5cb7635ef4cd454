package outbox

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Every error of [Outbox.Transact] matches one of these, and its cause.
var (
	// ErrNotCommitted means that the transaction certainly had no effect.
	ErrNotCommitted = errors.New("outbox: not committed")
	// ErrCommitUnknown means that the commit's answer was lost. If it did commit,
	// its rows are in the outbox. Only the data can tell whether to write again.
	ErrCommitUnknown = errors.New("outbox: the commit's outcome is unknown")
	// ErrInvalidationPending means that the transaction committed, so it must
	// not be repeated. Other pods may serve the old value until the relay succeeds.
	ErrInvalidationPending = errors.New("outbox: committed, invalidation pending")
)

const undefinedTable = "42P01"

// serverError is how pgx and lib/pq both present an error from PostgreSQL.
type serverError interface {
	error
	SQLState() string
}

// hasState reports whether PostgreSQL sent err with one of the SQLSTATE codes or classes.
func hasState(err error, prefixes ...string) bool {
	sent, ok := errors.AsType[serverError](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(sent.SQLState(), prefix) })
}

// rolledBack reports whether the error of a commit proves that it did not
// happen. A server or a pooler that is failing or shutting down may say so
// after the commit is on disk.
func rolledBack(err error) bool {
	_, answered := errors.AsType[serverError](err)
	return errors.Is(err, pgx.ErrTxCommitRollback) || answered && !hasState(err, "08", "40003", "53", "57", "58", "XX")
}

func alreadyEnded(err error) bool {
	return errors.Is(err, pgx.ErrTxClosed) || errors.Is(err, sql.ErrTxDone)
}

// misconfigured reports a wrong password, database or table, or missing rights.
func misconfigured(err error) bool { return hasState(err, "28", "3D", "3F", "42") }

func (o *Outbox) failed(doing string, err error) error {
	if hasState(err, undefinedTable) {
		return fmt.Errorf(`outbox: %s %s: %w; create it with outbox.TableSQL or "fencecache outbox table"`, doing, o.table, err)
	}
	return fmt.Errorf("outbox: %s %s: %w", doing, o.table, err)
}
