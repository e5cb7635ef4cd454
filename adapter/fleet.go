package adapter

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/script"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

const (
	// A pod lists itself every heartbeat, and stays listed through two lost ones. Longer
	// times cost fewer writes, and make a rotation wait longer for a stopped pod.
	heartbeat = 2 * time.Second
	fleetTerm = 3 * heartbeat
	// A pod's first read waits this long for its identity to be listed.
	joinWait = 20 * time.Millisecond
)

// fleet keeps an invalidation under the wrong secret from passing as a success.
// Every pod that reads lists its identity in Redis, and every invalidation
// compares that list with the identities that it covers.
type fleet struct {
	backend    *Backend
	joined     atomic.Bool
	refreshing atomic.Bool

	mu       sync.Mutex
	asked    mono.Time // when the last answer was requested
	inUse    bool      // whether it listed our identities, and only those
	mismatch error
}

// join lists this pod's identity until the backend stops. Its first use waits up to joinWait.
func (f *fleet) join() {
	if f.joined.Load() || f.joined.Swap(true) {
		return
	}
	group, listed := f.backend.group, make(chan struct{})
	group.Go(func() {
		f.ask()
		close(listed)
	})
	group.Every(heartbeat, f.ask)
	tasks.Pause(group.Context(), joinWait, listed)
}

func (f *fleet) ask() {
	spaces := f.backend.spaces
	own := ""
	if f.joined.Load() {
		own = spaces[0].Fingerprint()
	}
	op := script.Fleet(f.backend.cfg.Namespace, own, fleetTerm)
	f.backend.pool.Run(&op)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case op.Err == nil && op.Stamp.Sent > f.asked:
		listed, _ := op.Text(0)
		f.asked, f.mismatch = op.Stamp.Sent, nil
		for theirs := range strings.FieldsSeq(listed) {
			if !slices.ContainsFunc(spaces, func(s *keys.Space) bool { return s.Fingerprint() == theirs }) {
				f.mismatch = fmt.Errorf("%w (theirs is %s, ours %s), so their entries were not invalidated; "+
					"correct Secret and KeyVersion, or set AlsoInvalidate", ErrIdentityMismatch, theirs, spaces[0].Fingerprint())
			}
		}
		f.inUse = listed != "" && f.mismatch == nil
	case f.asked != 0: // the last answer stands
	case own != "": // a pod that reads is part of the fleet; any other client knows nothing of it yet
		f.mismatch = nil
	default:
		f.mismatch = fmt.Errorf("%w: it was applied, but its secret and key version could not be checked: %w", ErrIndeterminate, op.Err)
	}
}

// check starts to fetch the list, beside the invalidation and its fence. If a
// recent answer showed a fleet that is all ours, the result does not wait for
// the new one, so that one sick node does not slow the writes to the others.
func (f *fleet) check() (result func() error) {
	f.mu.Lock()
	age := mono.Now().Sub(f.asked)
	trusted := f.inUse && age < fleetTerm
	f.mu.Unlock()

	answered := make(chan struct{})
	if !trusted || age > fence.Width && !f.refreshing.Swap(true) {
		f.backend.group.Go(func() {
			defer close(answered)
			f.ask()
			f.refreshing.Store(false)
		})
	}
	return func() error {
		if !trusted {
			<-answered
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.mismatch
	}
}
