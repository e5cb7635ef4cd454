package chaos

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache"
)

// expectation is what had been promised about a key just before a read began.
type expectation struct {
	key                       int
	promised, floor, promises int64
}

func (m *sharedMemory) expect(key int) expectation {
	r := &m.rows[key]
	return expectation{key: key, promised: r.promised.Load(), floor: r.floor.Load(), promises: m.promises.Load()}
}

// breach is the way in which a read was wrong.
type breach int64

const (
	oldRead breach = iota + 1
	belowFloor
	wrongValue
)

func (m breach) String() string {
	return [...]string{oldRead: "old read", belowFloor: "read below a floor", wrongValue: "value that was never written"}[m]
}

// finding is a wrong read.
type finding struct {
	breach    breach
	pod, key  int
	got, want int64
	tier      fencecache.Tier
	outcome   fencecache.Outcome
}

// suspect is a finding in shared memory, for the driver to judge once it knows when two primaries overlapped.
type suspect struct {
	finding
	// at is when the first such read returned, and last the last.
	at   instant
	last atomic.Int64
	// promises is that of the last such read's expectation.
	promises atomic.Int64
	// reads is raised last, so a suspect with none is unfinished.
	reads atomic.Int64
}

// checker judges the reads of one goroutine.
type checker struct {
	memory *sharedMemory
	pod    int
	// latest lets a run of equal findings share a suspect.
	latest [keyCount]*suspect
}

// check judges a read that has just returned a value or an absence.
func (c *checker) check(e expectation, a answer) {
	head := c.memory.rows[e.key].head.Load()
	f := finding{pod: c.pod, key: e.key, got: a.version, want: e.promised, tier: a.tier, outcome: a.outcome}
	if a.absent {
		// An absence has no version, so it gets the benefit of the doubt.
		f.got = head - head%absentEvery
	}
	switch {
	case !a.absent && a.key != e.key, f.got > head, a.absent != absent(e.key, f.got):
		f.breach = wrongValue
	case !lagging(e.key):
		if f.got >= f.want {
			return
		}
		f.breach = oldRead
	default:
		// A floor binds a read that reached Redis, if no fault since its call can have lost it.
		era := e.floor / maxVersions
		f.want = e.floor % maxVersions
		if f.got >= f.want || a.outcome == fencecache.OutcomeBypassed || era%2 == 1 || era != c.memory.era.Load() {
			return
		}
		f.breach = belowFloor
	}
	c.report(f, e.promises)
}

func (c *checker) report(f finding, promises int64) {
	s := c.latest[f.key]
	if s == nil || s.finding != f {
		i := c.memory.suspectCount.Add(1) - 1
		if i >= maxSuspects {
			return // the driver sees the overflow
		}
		s = &c.memory.suspects[i]
		s.finding, s.at = f, now()
		c.latest[f.key] = s
	}
	s.promises.Store(promises)
	s.last.Store(int64(now()))
	s.reads.Add(1)
}

// sourcesFault reports an error that the source caused, by failing or by staying below a floor.
func sourcesFault(key int, err error) bool {
	_, behind := errors.AsType[*fencecache.BelowFloorError](err)
	return errors.Is(err, errSourceFailed) || behind && lagging(key)
}

// answerAge is how long before a read returns Redis may have answered it: one command timeout.
const answerAge = 200 * time.Millisecond

// excused reports whether an old read comes from a time when two primaries
// accepted commands for its entry, in one of two ways:
//
//   - It was answered in that time. A thawed primary still has the entries that
//     were invalidated on its successor while it was frozen.
//   - Every invalidation that it defied was made in that time. One that the old
//     primary took leaves the new primary's entry in place afterwards.
func (m *sharedMemory) excused(s *suspect, overlaps []overlap) bool {
	if s.breach != oldRead {
		return false
	}
	answeredIn := func(returned instant) bool {
		return overlapped(overlaps, entryOf(s.pod, s.key), span{returned - answerAge, returned})
	}
	if answeredIn(s.at) && answeredIn(instant(s.last.Load())) {
		return true
	}
	for version := s.got + 1; version <= s.want; version++ {
		c := &m.rows[s.key].history[version]
		if place := c.promise.Load(); place == 0 || place > s.promises.Load() {
			continue
		}
		if !overlapped(overlaps, entryOf(s.pod, s.key), span{instant(c.committed.Load()), instant(c.returned.Load())}) {
			return false
		}
	}
	return true
}

// origin says where the value came from, if the read was one that tells.
func (f finding) origin() string {
	if f.outcome == fencecache.OutcomeFailed {
		return "tier unknown"
	}
	return f.tier.String() + ", " + f.outcome.String()
}
