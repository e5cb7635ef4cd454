package executor

import (
	"context"
	"errors"
	"fmt"
)

// The limits' errors, and the loader's misuse. The root package documents each.
var (
	ErrTooManyKeys    = errors.New("fencecache: too many keys are being loaded; see RegionConfig.MaxKeysInFlight")
	ErrTooManyWaiters = errors.New("fencecache: too many callers wait for this key; see RegionConfig.MaxWaitersPerKey")
	ErrWaitTimeout    = errors.New("fencecache: waited too long for a load; see RegionConfig.WaitTimeout")
	ErrBulkheadFull   = errors.New("fencecache: no free slot for a source call; see MaxConcurrentLoads and RegionConfig.BulkheadWait")
	ErrLoadTimeout    = fmt.Errorf("fencecache: the loader passed its deadline; see RegionConfig.LoadTimeout: %w", context.DeadlineExceeded)
	ErrRecursiveLoad  = errors.New("fencecache: a loader asked for a key that it is loading")

	errLoaderExited  = errors.New("fencecache: the loader called runtime.Goexit")
	errBatchNotFound = errors.New("fencecache: a batch loader returned ErrNotFound; leave absent keys out of the map instead")
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks a loader error for which no stale value may be served.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

func transient(err error) bool {
	_, permanent := errors.AsType[permanentError](err)
	return !permanent && !errors.Is(err, ErrRecursiveLoad)
}
