package chaos

import (
	"context"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

const probeInterval = 2 * time.Millisecond

// span includes both ends.
type span struct{ from, until instant }

func (s span) intersect(other span) (span, bool) {
	both := span{max(s.from, other.from), min(s.until, other.until)}
	return both, both.from <= both.until
}

// overlap is a time in which two primaries accepted commands for some entries.
type overlap struct {
	span
	// entries are numbered as by entryOf.
	entries []int
}

func overlapped(overlaps []overlap, entry int, call span) bool {
	return slices.ContainsFunc(overlaps, func(o overlap) bool {
		_, during := o.intersect(call)
		return during && slices.Contains(o.entries, entry)
	})
}

// reigns is the spans in which a node accepted writes. Each reaches from the
// refusal before it to the refusal after it, so it is too long by up to a probe at each end.
type reigns struct {
	spans []span
	// refused is when the last refused probe was sent.
	refused   instant
	accepting bool
}

func (r *reigns) note(probe span, accepted bool) {
	// A single failed probe, such as a dropped connection, does not end a reign.
	if accepted && (len(r.spans) == 0 || r.spans[len(r.spans)-1].until < r.refused) {
		r.spans = append(r.spans, span{from: r.refused})
	}
	if accepted || r.accepting {
		r.spans[len(r.spans)-1].until = probe.until
	}
	if r.accepting = accepted; !accepted {
		r.refused = probe.from
	}
}

// watch probes a node with a write that changes nothing, until the function
// that it returns is called. A primary counts as accepting until it first refuses.
func watch(ctx context.Context, node *testserver.Node, key string, primary bool) (stop func() []span) {
	began := now()
	r := reigns{refused: began}
	r.note(span{began, began}, primary)

	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for more := true; more; more = tasks.Sleep(ctx, probeInterval) {
			sent := now()
			err := node.Do(ctx, "DEL", key+":probe").Error()
			r.note(span{sent, now()}, err == nil)
		}
	}()
	return func() []span {
		cancel()
		<-done
		return r.spans
	}
}
