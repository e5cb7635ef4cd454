package executor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// The errors of a read, which package fencecache explains.
var (
	ErrNotFound       = errors.New("fencecache: not found")
	ErrTooManyKeys    = errors.New("fencecache: too many keys are being loaded; see RegionConfig.MaxKeysInFlight")
	ErrTooManyWaiters = errors.New("fencecache: too many callers wait for this key; see RegionConfig.MaxWaitersPerKey")
	ErrWaitTimeout    = errors.New("fencecache: waited too long for a load; see RegionConfig.WaitTimeout")
	ErrBulkheadFull   = errors.New("fencecache: no free slot for a source call; see MaxConcurrentLoads and RegionConfig.BulkheadWait")
	ErrLoadTimeout    = fmt.Errorf("fencecache: the loader passed its deadline; see RegionConfig.LoadTimeout: %w", context.DeadlineExceeded)
	ErrRecursiveLoad  = errors.New("fencecache: a loader asked for a key whose load waits for that loader")

	errNilLoader    = errors.New("fencecache: the loader is nil")
	errLoaderExited = errors.New("fencecache: the loader called runtime.Goexit")
)

// PanicError is a panic in a loader, a codec or a Revision function. They run
// on the library's goroutines, where a panic would end the process.
type PanicError struct {
	// Value is what was passed to panic.
	Value any
	// Stack is the stack of the goroutine that panicked.
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("fencecache: panic: %v", e.Value) }

// Catch is deferred to turn a panic into a [PanicError]. A [Store] needs it around users' code.
func Catch(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{Value: value, Stack: debug.Stack()}
	}
}

// absenceError adds ErrNotFound and the source's own "no rows" to what an error matches.
type absenceError struct {
	error
	noRows error
}

func (e *absenceError) Unwrap() error { return e.error }

func (e *absenceError) Is(target error) bool {
	return target == ErrNotFound || errors.Is(e.noRows, target)
}

// batchAbsenceError is a "not found" that names no key. It matches all that its
// cause does but ErrNotFound, and is no absence for an outer loader either.
type batchAbsenceError struct{ cause error }

func (e *batchAbsenceError) Error() string {
	return "fencecache: a batch loader must leave absent keys out of its map; it returned: " + e.cause.Error()
}

func (e *batchAbsenceError) Is(target error) bool {
	return target != ErrNotFound && errors.Is(e.cause, target)
}

func (e *batchAbsenceError) As(target any) bool { return errors.As(e.cause, target) }

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks a loader error for which no stale value may be served.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// noRowsTexts end the "no such row" errors of pgx, GORM and MongoDB's driver, which this package cannot import.
var noRowsTexts = []string{"no rows in result set", "record not found", "no documents in result"}

// transient reports whether a stale value may stand in for a load that failed with err.
// Texts are read through fmt, which survives a nil pointer with an Error method.
func transient(err error) bool {
	_, permanent := errors.AsType[permanentError](err)
	return !permanent && !errors.Is(err, ErrRecursiveLoad) && !errors.Is(err, sql.ErrNoRows) &&
		!slices.ContainsFunc(telemetry.Causes(err), func(cause error) bool {
			return slices.ContainsFunc(noRowsTexts, func(text string) bool { return strings.HasSuffix(fmt.Sprint(cause), text) })
		})
}
