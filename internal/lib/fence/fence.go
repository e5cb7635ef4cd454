// Package fence decides for how long what Redis has confirmed may be given out
// from memory.
//
// What Redis confirmed in reply to a request sent at t may go to callers who
// start before t+Width, and an invalidation returns only Width after Redis has
// confirmed it:
//
//  1. Reader: sends a request at t. Redis answers: the value stands.
//  2. Writer: Redis applies the invalidation, later than t.
//  3. Reader: its fence lapses at t+Width.
//  4. Writer: returns, later than t+Width.
package fence

import (
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/internal/lib/mono"
)

const (
	// Width is a protocol constant: every pod of a fleet must use the same.
	Width = 5 * time.Millisecond
	// Wait is Width plus room for two clocks whose rates differ by 1%.
	Wait = Width + Width/100
	// Ahead is how long before a fence lapses a read has it renewed.
	Ahead = Width / 2
)

// Fence covers the copies that were read on one connection.
type Fence struct {
	deadline atomic.Int64
	renewing atomic.Bool
	retired  atomic.Bool
	renew    func()
}

// New returns a lapsed fence. Its renew function starts a request without
// blocking, and calls Idle when that has ended.
func New(renew func()) *Fence { return &Fence{renew: renew} }

// Fixed returns a fence that was confirmed at sent and cannot be renewed.
func Fixed(sent mono.Time) *Fence {
	f := &Fence{}
	f.Confirm(sent)
	f.Retire()
	return f
}

// Deadline is the first instant at which a caller may no longer start.
func (f *Fence) Deadline() mono.Time { return mono.Time(f.deadline.Load()) }

// Confirm records the reply to a request sent at the given time. Every push
// that came before that reply must have been applied to the Versions.
func (f *Fence) Confirm(sent mono.Time) {
	for next := int64(sent.Add(Width)); f.Renewable(); {
		if old := f.deadline.Load(); old >= next || f.deadline.CompareAndSwap(old, next) {
			return
		}
	}
}

// Renew asks for a confirmation, unless one is under way.
func (f *Fence) Renew() {
	if !f.renewing.Load() && f.Renewable() && f.renewing.CompareAndSwap(false, true) {
		f.renew()
	}
}

// Idle notes that the request started by Renew has ended.
func (f *Fence) Idle() { f.renewing.Store(false) }

// Retire lets the fence run out, because pushes may be missing from here on.
func (f *Fence) Retire() { f.retired.Store(true) }

// Renewable reports whether the fence has not been retired.
func (f *Fence) Renewable() bool { return !f.retired.Load() }
