package chaos

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// Counts is what happened in a stretch of a run.
type Counts struct {
	// Reads were checked, and Loads are the calls on the source that they caused.
	Reads, Loads int64
	// Invalidations returned nil, and FailedInvalidations an error.
	Invalidations, FailedInvalidations int64
	// FailedReads returned an error that the source did not cause.
	FailedReads int64
	// OldReads defied an invalidation that was made outside every two-primaries
	// window, and WindowReads only ones that were made inside.
	OldReads, WindowReads int64
	// BelowFloor were older than a floor that Redis still had to hold.
	BelowFloor int64
	// WrongValues were never the key's.
	WrongValues int64
}

func (c *Counts) add(other Counts, sign int64) {
	c.Reads += sign * other.Reads
	c.Loads += sign * other.Loads
	c.Invalidations += sign * other.Invalidations
	c.FailedInvalidations += sign * other.FailedInvalidations
	c.FailedReads += sign * other.FailedReads
	c.OldReads += sign * other.OldReads
	c.WindowReads += sign * other.WindowReads
	c.BelowFloor += sign * other.BelowFloor
	c.WrongValues += sign * other.WrongValues
}

// Episode is one fault, and the time until the next.
type Episode struct {
	Fault    Fault
	Topology testserver.Topology
	// Counts and Exposure are set only in a Report.
	Counts
	// Recovery is from the fault's end, or the promotion, until every pod was caching again.
	Recovery time.Duration
	// Overlap is the two-primaries window.
	Overlap time.Duration
	// Exposure is how far into that window the last defied invalidation was made.
	Exposure time.Duration
	Took     time.Duration

	began  instant
	before Counts
}

// Report is the result of one or more runs.
type Report struct {
	Episodes []Episode
	// Evidence describes the first wrong reads.
	Evidence []string
	// overflowed is whether there were more wrong reads than shared memory holds.
	overflowed bool
}

const mostEvidence = 10

// Merge adds another run's result.
func (r *Report) Merge(other *Report) {
	r.Episodes, r.Evidence = append(r.Episodes, other.Episodes...), append(r.Evidence, other.Evidence...)
	r.overflowed = r.overflowed || other.overflowed
}

// Total sums up all episodes.
func (r *Report) Total() Counts { return total(r.Episodes) }

func total(episodes []Episode) (sum Counts) {
	for _, e := range episodes {
		sum.add(e.Counts, 1)
	}
	return sum
}

// Err is nil if every read succeeded and kept the promise.
func (r *Report) Err() error {
	t := r.Total()
	if t.OldReads+t.BelowFloor+t.WrongValues+t.FailedReads == 0 && !r.overflowed {
		return nil
	}
	errs := []error{fmt.Errorf("%d old reads, %d below a floor, %d wrong values and %d failed reads",
		t.OldReads, t.BelowFloor, t.WrongValues, t.FailedReads)}
	if r.overflowed {
		errs = append(errs, errors.New("there were more wrong reads than could be judged"))
	}
	for _, line := range r.Evidence {
		errs = append(errs, errors.New(line))
	}
	return errors.Join(errs...)
}

// report shares the counts out among the episodes. The first also gets what came before it.
func (r *run) report() *Report {
	suspects := r.memory.suspectCount.Load()
	report := &Report{Episodes: slices.Clone(r.episodes), overflowed: suspects > maxSuspects}
	if len(report.Episodes) == 0 {
		return report
	}
	report.Episodes[0].before, report.Episodes[0].began = Counts{}, 0
	after := r.memory.counts()
	for i := range slices.Backward(report.Episodes) {
		e := &report.Episodes[i]
		e.Counts = after
		e.add(e.before, -1)
		after = e.before
	}
	for i := range min(suspects, maxSuspects) {
		if s := &r.memory.suspects[i]; s.reads.Load() > 0 {
			r.judge(report, s)
		}
	}
	return report
}

func (r *run) judge(report *Report, s *suspect) {
	if r.memory.excused(s, r.overlaps) {
		r.blameWindow(report, s)
		return
	}
	e := report.episodeAt(s.at)
	*map[breach]*int64{oldRead: &e.OldReads, belowFloor: &e.BelowFloor, wrongValue: &e.WrongValues}[s.breach] += s.reads.Load()
	if len(report.Evidence) < mostEvidence {
		returned := instant(r.memory.rows[s.key].history[s.want].returned.Load())
		report.Evidence = append(report.Evidence, fmt.Sprintf(
			"%s, %s: %v: pod %d read key %d at version %d (%s), %v after version %d was announced",
			r.servers, e.Fault, s.breach, s.pod, s.key, s.got, s.origin(), s.at-returned, s.want))
	}
}

// blameWindow counts an excused read under the fault whose window it stems from.
func (r *run) blameWindow(report *Report, s *suspect) {
	c := &r.memory.rows[s.key].history[s.want]
	call := span{instant(c.committed.Load()), instant(c.returned.Load())}
	for _, o := range r.overlaps {
		if both, during := o.intersect(call); during {
			e := report.episodeAt(o.from)
			e.WindowReads += s.reads.Load()
			e.Exposure = max(e.Exposure, both.until-o.from)
			return
		}
	}
}

func (r *Report) episodeAt(t instant) *Episode {
	i := len(r.Episodes) - 1
	for r.Episodes[i].began > t {
		i--
	}
	return &r.Episodes[i]
}
