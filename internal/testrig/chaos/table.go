package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// FaultTable is a Markdown table with a row for each kind of fault.
func (r *Report) FaultTable() string {
	var t table
	t.head("Fault", "Injected", "Reads", "Old reads", "Old reads from a window", "Failed reads",
		"Failed invalidations", "Caching resumed, median / worst")
	row := func(name string, episodes []Episode) {
		c := total(episodes)
		t.row(name, fmt.Sprint(len(episodes)), fmt.Sprint(c.Reads), fmt.Sprint(c.OldReads+c.BelowFloor+c.WrongValues),
			fmt.Sprint(c.WindowReads), fmt.Sprint(c.FailedReads),
			fmt.Sprintf("%d of %d", c.FailedInvalidations, c.FailedInvalidations+c.Invalidations),
			spread(episodes, func(e Episode) time.Duration { return e.Recovery }))
	}
	for _, k := range kinds {
		if episodes := r.selected(func(e Episode) bool { return e.Fault == k.name }); len(episodes) > 0 {
			row("`"+string(k.name)+"`", episodes)
		}
	}
	if len(r.Episodes) > 0 {
		row("all", r.Episodes)
	}
	return t.String()
}

// WindowTable is a Markdown table of the two-primaries windows, by topology and fault.
func (r *Report) WindowTable() string {
	var t table
	t.head("Topology", "Fault", "Injected", "Two primaries, median / worst", "Invalidations at risk, median / worst", "Old reads")
	for _, topology := range []testserver.Topology{testserver.Cluster, testserver.Sentinel} {
		for _, k := range kinds {
			episodes := r.selected(func(e Episode) bool { return e.Topology == topology && e.Fault == k.name })
			if slices.ContainsFunc(episodes, func(e Episode) bool { return e.Overlap > 0 }) {
				t.row(string(topology), "`"+string(k.name)+"`", fmt.Sprint(len(episodes)),
					spread(episodes, func(e Episode) time.Duration { return e.Overlap }),
					spread(episodes, func(e Episode) time.Duration { return e.Exposure }),
					fmt.Sprint(total(episodes).WindowReads))
			}
		}
	}
	return t.String()
}

func (r *Report) selected(keep func(Episode) bool) []Episode {
	return slices.DeleteFunc(slices.Clone(r.Episodes), func(e Episode) bool { return !keep(e) })
}

func spread(episodes []Episode, of func(Episode) time.Duration) string {
	millis := make([]int64, len(episodes))
	for i, e := range episodes {
		millis[i] = of(e).Round(time.Millisecond).Milliseconds()
	}
	slices.Sort(millis)
	return fmt.Sprintf("%d / %d ms", millis[len(millis)/2], millis[len(millis)-1])
}

type table struct{ strings.Builder }

func (t *table) head(names ...string) {
	t.row(names...)
	t.WriteString(strings.Repeat("|---", len(names)) + "|\n")
}

func (t *table) row(cells ...string) { t.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
