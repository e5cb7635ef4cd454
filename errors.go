package fencecache

import (
	"fmt"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/executor"
)

// ErrNotFound is what a loader returns, plain or wrapped, when the source has
// no such thing. It is cached for NegativeTTL, and callers get it back.
var ErrNotFound = executor.ErrNotFound

// Errors of a read that a limit turned away. A stale value is served instead where there is one.
var (
	// ErrTooManyKeys means that RegionConfig.MaxKeysInFlight keys are being loaded.
	ErrTooManyKeys = executor.ErrTooManyKeys
	// ErrTooManyWaiters means that RegionConfig.MaxWaitersPerKey callers wait for the key.
	ErrTooManyWaiters = executor.ErrTooManyWaiters
	// ErrWaitTimeout means that the caller waited for RegionConfig.WaitTimeout.
	ErrWaitTimeout = executor.ErrWaitTimeout
	// ErrBulkheadFull means that no source call could start within RegionConfig.BulkheadWait.
	ErrBulkheadFull = executor.ErrBulkheadFull
	// ErrLoadTimeout means that the loader ran past RegionConfig.LoadTimeout. It matches context.DeadlineExceeded.
	ErrLoadTimeout = executor.ErrLoadTimeout
)

// Errors of an invalidation. After either of the first two, this pod bypasses
// what the invalidation covers and retries it until it lands; other pods may
// serve the old value meanwhile.
var (
	// ErrNotApplied means that Redis certainly did not apply the invalidation.
	ErrNotApplied = adapter.ErrNotApplied
	// ErrIndeterminate means that Redis may have applied it, in whole or in part.
	ErrIndeterminate = adapter.ErrIndeterminate
	// ErrIdentityMismatch means that running pods read the namespace under a
	// secret or key version that this client lacks, so their entries remain.
	ErrIdentityMismatch = adapter.ErrIdentityMismatch
)

// Errors of misuse.
var (
	// ErrClosed means that the client was closed.
	ErrClosed = adapter.ErrClosed
	// ErrInvalidKey means a key or tag over 64 KiB, more than 32 tags, a key
	// whose MarshalText failed, or a malformed region name in a [Target].
	ErrInvalidKey = adapter.ErrInvalidKey
	// ErrUnencodable means that the codec refused the value of a write. A read returns such a value uncached.
	ErrUnencodable = adapter.ErrUnencodable
	// ErrNoRevision means that the call needs RegionConfig.Revision. The key was invalidated all the same.
	ErrNoRevision = adapter.ErrNoRevision
	// ErrRecursiveLoad means that a loader asked for a key that it is loading, or whose load waits for it.
	ErrRecursiveLoad = executor.ErrRecursiveLoad
	// ErrBatchTooLarge means more than [MaxBatchKeys] keys in one read.
	ErrBatchTooLarge = fmt.Errorf("fencecache: a batch may have at most %d keys", MaxBatchKeys)
)

type (
	// SchemaError is a broken envelope, or one of a retired or unknown schema.
	// Its RedisKey field names the entry, which Invalidate clears.
	SchemaError = adapter.SchemaError
	// UnconfirmedError lists the Targets of a failed invalidation that Redis did
	// not confirm. The promise holds for the other valid ones.
	UnconfirmedError = adapter.UnconfirmedError
	// BelowFloorError means that the loader kept returning a Revision below the key's Floor.
	BelowFloorError = adapter.BelowFloorError
	// PanicError holds the Value and Stack of a panic in a loader, a codec or a Revision function.
	PanicError = executor.PanicError
)

// ShutdownError reports what Shutdown or Close left undone.
type ShutdownError struct {
	// PendingInvalidations is the number of Redis keys whose invalidation never
	// landed. Other pods may serve their old values until the hard TTL.
	PendingInvalidations int
	// LoadersRunning is whether a loader ignored the end of its context.
	LoadersRunning bool
}

func (e *ShutdownError) Error() string {
	text := fmt.Sprintf("fencecache: closed with %d invalidations pending", e.PendingInvalidations)
	if e.LoadersRunning {
		text += " and a loader still running"
	}
	return text
}

// Permanent marks a loader error for which a stale value must not be served,
// such as "access denied". The stale value is dropped. A database driver's
// "no rows" counts as permanent, and every other error as transient. Permanent(nil) is nil.
func Permanent(err error) error { return executor.Permanent(err) }
