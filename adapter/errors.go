package adapter

import (
	"errors"
	"fmt"

	"github.com/fencecache/fencecache/internal/lib/conn"
)

var (
	// ErrNotApplied marks an invalidation that certainly changed nothing in Redis.
	ErrNotApplied = errors.New("fencecache: invalidation not applied")
	// ErrIndeterminate marks an invalidation that Redis may have applied, in whole or in part.
	ErrIndeterminate = errors.New("fencecache: invalidation indeterminate")
	// ErrIdentityMismatch marks an invalidation that cannot reach some running pods' entries.
	ErrIdentityMismatch = errors.New("fencecache: running pods read this namespace under a secret or key version that this client lacks")
	// ErrInvalidKey marks a key, tag or region name that cannot be used.
	ErrInvalidKey = errors.New("fencecache: invalid key")
	// ErrUnencodable marks a value that the codec refused.
	ErrUnencodable = errors.New("fencecache: the value cannot be encoded")
	// ErrNoRevision marks a call that needs RegionConfig.Revision in a region without it.
	ErrNoRevision = errors.New("fencecache: the region has no Revision function")
	// ErrClosed marks the use of a backend that was closed.
	ErrClosed = conn.ErrClosed

	errPending = errors.New("an invalidation of the key awaits a retry")
)

// SchemaError is an entry that this version can neither read nor leave to a newer one.
type SchemaError struct {
	// RedisKey is the entry's key in Redis.
	RedisKey string
}

func (e *SchemaError) Error() string {
	return fmt.Sprintf("fencecache: Redis key %s holds a broken envelope or an unknown schema; "+
		"invalidate the key, or set RegionConfig.ReloadBrokenEntries", e.RedisKey)
}

// BelowFloorError says that the source kept returning a revision older than one that the cache has been told of.
type BelowFloorError struct {
	// Revision is that of the last value loaded.
	Revision int64
	// Floor is the floor that the load began under; it may have risen since.
	Floor int64
}

func (e *BelowFloorError) Error() string {
	return fmt.Sprintf("fencecache: the source returned revision %d, below the entry's floor (last seen at %d); "+
		"the replica lags, or the database was restored and needs ClearFloors", e.Revision, e.Floor)
}

// UnconfirmedError is the cause of an ErrNotApplied or ErrIndeterminate.
type UnconfirmedError struct {
	// Targets are those that Redis did not confirm, in the order given.
	Targets []Target
	// Err is the first failure.
	Err error
}

func (e *UnconfirmedError) Error() string { return e.Err.Error() }
func (e *UnconfirmedError) Unwrap() error { return e.Err }
