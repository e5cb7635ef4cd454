package executor

import (
	"slices"
	"sync"
	"sync/atomic"
)

// waitGraph guards which loads wait for which flights. It is one for the whole
// process, because a loader may read any region. Only nested reads take it.
var waitGraph sync.Mutex

// startWaiting notes that l's loader waits for a flight, given by its running
// load. It refuses a wait that would close a circle, since no load in it could end.
func (l *loadContext) startWaiting(flight *atomic.Pointer[loadContext]) bool {
	waitGraph.Lock()
	defer waitGraph.Unlock()
	if flight.Load().reaches(l, map[*loadContext]bool{}) {
		return false
	}
	l.waitsFor = append(l.waitsFor, flight)
	return true
}

func (l *loadContext) stopWaiting(flight *atomic.Pointer[loadContext]) {
	waitGraph.Lock()
	defer waitGraph.Unlock()
	i := slices.Index(l.waitsFor, flight)
	l.waitsFor = slices.Delete(l.waitsFor, i, i+1)
}

func (l *loadContext) reaches(target *loadContext, seen map[*loadContext]bool) bool {
	if seen[l] || !l.whileRunning(func() {}) {
		return false
	}
	seen[l] = true
	return l == target || slices.ContainsFunc(l.waitsFor, func(next *atomic.Pointer[loadContext]) bool {
		return next.Load().reaches(target, seen)
	})
}

// isWithin reports whether l, or a load that it is nested in, is loading an entry of the region with this bulkhead.
func (l *loadContext) isWithin(region bulkhead, id string) bool {
	for ; l != nil; l = l.outer {
		if _, loading := l.typed.indexOfID(id); loading && l.within[0] == region && l.whileRunning(func() {}) {
			return true
		}
	}
	return false
}
