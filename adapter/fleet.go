package adapter

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/fence"
	"github.com/fencecache/fencecache/internal/keys"
	"github.com/fencecache/fencecache/internal/mono"
	"github.com/fencecache/fencecache/internal/tasks"
)

const (
	heartbeat = 2 * time.Second
	fleetTerm = 3 * heartbeat
	// A pod's first read waits this long for its identity to be listed.
	joinWait = 20 * time.Millisecond
)

// fleet keeps an invalidation under the wrong secret from passing as a success.
// Every pod that reads lists its identity in Redis, and every invalidation
// compares that list with the identities that it covers.
type fleet struct {
	backend *Backend
	joined  atomic.Bool

	mu       sync.Mutex
	asking   chan struct{} // closed when the request in progress ends
	asked    mono.Time     // when the last answer was requested
	mismatch error
}

// join lists this pod's identity until the backend stops.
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
	cfg := &f.backend.cfg
	own := ""
	if f.joined.Load() {
		own = cfg.Spaces[0].Fingerprint()
	}
	op := cfg.Scripts.Fleet(cfg.Namespace, own, fleetTerm)
	f.backend.pool.Run(&op)
	if op.Err != nil {
		return
	}
	listed, _ := op.Text(0)
	var mismatch error
	for theirs := range strings.FieldsSeq(listed) {
		if !slices.ContainsFunc(cfg.Spaces, func(s *keys.Space) bool { return s.Fingerprint() == theirs }) {
			mismatch = fmt.Errorf("%w (theirs is %s, ours %s), so their entries were not invalidated; "+
				"correct Secret and KeyVersion, or set AlsoInvalidate", ErrIdentityMismatch, theirs, cfg.Spaces[0].Fingerprint())
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked, f.mismatch = op.Stamp.Sent, mismatch
}

// check starts to fetch the list, beside the invalidation and its fence. The
// result waits for it only if the last answer is too old to go by, so that
// one sick node does not slow the writes to the others.
func (f *fleet) check() (result func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	age := mono.Now().Sub(f.asked)
	if f.asking == nil && (f.asked == 0 || age > fence.Width) {
		done := make(chan struct{})
		f.asking = done
		f.backend.group.Go(func() {
			f.ask()
			f.mu.Lock()
			f.asking = nil
			f.mu.Unlock()
			close(done)
		})
	}
	asking, outdated := f.asking, f.asked == 0 || age > fleetTerm
	return func() error {
		if outdated {
			<-asking
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.mismatch
	}
}
