package model

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrNotFound is the source's "no such thing".
var ErrNotFound = errors.New("fencecache: not found")

// PanicError is a panic in a loader, a codec or a Revision function. They run
// on the library's goroutines, where a panic would end the process.
type PanicError struct {
	// Value is what was passed to panic.
	Value any
	// Stack is the stack of the goroutine that panicked.
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("fencecache: panic: %v", e.Value) }

// Catch is deferred to turn a panic into an error.
func Catch(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{Value: value, Stack: debug.Stack()}
	}
}

// BelowFloorError says that the source kept returning a revision older than
// one that the cache has been told of.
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
