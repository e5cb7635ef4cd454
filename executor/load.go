package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fencecache/fencecache/internal/lib/subset"
)

// slowLoad is when a load gets a goroutine that watches its context. Until then, a shutdown waits for it.
const slowLoad = 50 * time.Millisecond

// load is one call of the loader.
type load[K comparable, V, T any] struct {
	loadContext
	job     *job[K, V, T]
	once    sync.Once
	flights []*flight[K, V, T]
	fills   []Fill[V, T] // one for each flight
	absent  error        // for the keys that the source does not have
}

// begin fixes who may share the load; see [Sharing].
func (j *job[K, V, T]) begin(flights []*flight[K, V, T]) *load[K, V, T] {
	l := &load[K, V, T]{job: j, flights: flights, fills: make([]Fill[V, T], len(flights)), absent: j.notFound}
	l.life, l.values, l.deadline = j.group.tasks.Context(), j.values, time.Now().Add(j.cfg.LoadTimeout)
	l.typed, l.outer, l.within = l, j.outer, j.bulkheads()
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, f := range flights {
		f.found.Ticket = j.store.Begin(f.found.Ticket)
		l.fills[i].Ticket, f.ticket = f.found.Ticket, &l.fills[i].Ticket
		f.running.Store(&l.loadContext)
	}
	return l
}

// run calls the loader, and reports whether the fills are ready. If not, the flights are finished.
//
// A loader that outstays its context loses its flights then, so that others can
// load the keys. It keeps its slots until it returns: it is still a call on the source.
func (l *load[K, V, T]) run(held slots) (ok bool) {
	cfg, ctx := &l.job.cfg, context.Context(&l.loadContext)
	watchdog := time.AfterFunc(min(slowLoad, cfg.LoadTimeout), func() {
		<-l.Done()
		l.end(context.Cause(l.arm()))
	})
	cfg.Counters.Loads.Add(1)
	if cfg.Counters.Loading.Add(1); cfg.Tracer != nil {
		ctx = cfg.Tracer.StartLoad(ctx, len(l.flights))
	}
	err := errLoaderExited
	defer func() { // deferred, so that it also follows runtime.Goexit
		if watchdog.Stop(); err != nil {
			cfg.Counters.LoadFailures.Add(1)
			if overdue := context.Cause(l.arm()); overdue != nil && !errors.Is(err, overdue) {
				err = fmt.Errorf("%w: %w", overdue, err)
			}
		}
		if cfg.Counters.Loading.Add(-1); cfg.Tracer != nil {
			cfg.Tracer.EndLoad(ctx, cfg.LoadTimeout-time.Until(l.deadline), err)
		}
		l.giveBack(held)
		ok = l.end(err)
	}()
	err = l.callLoader(ctx)
	return
}

// end makes the loader's choices final. Only its first use counts, and reports whether that was a success.
func (l *load[K, V, T]) end(err error) (ok bool) {
	l.once.Do(func() {
		l.whileRunning(func() { l.ended = true })
		if timed := l.timed.Load(); timed != nil {
			timed.cancel()
		}
		if ok = err == nil; !ok {
			l.job.fail(l, err)
		}
	})
	return ok
}

func (l *load[K, V, T]) callLoader(ctx context.Context) (err error) {
	defer Catch(&err)
	if one := l.job.loader.One; one != nil {
		l.fills[0].Value, err = one(ctx, l.flights[0].key)
		if absence := l.job.absence(err); absence != nil {
			l.fills[0].Absent, l.absent, err = true, absence, nil
		}
		return err
	}

	keys := make([]K, len(l.flights))
	for i, f := range l.flights {
		keys[i] = f.key
	}
	rows, err := l.job.loader.Many(ctx, keys)
	if l.job.absence(err) != nil {
		return Permanent(&batchAbsenceError{err})
	} else if err != nil {
		return err
	}
	matched := 0
	for i, f := range l.flights {
		value, found := rows[f.key]
		if l.fills[i].Value, l.fills[i].Absent = value, !found; found {
			matched++
		}
	}
	if matched < min(len(rows), len(keys)) { // a row may be under another form of its key, such as another time zone
		for key, value := range rows {
			if i, asked := l.indexOf(key); asked && l.fills[i].Absent {
				l.fills[i].Value, l.fills[i].Absent = value, false
			}
		}
	}
	return nil
}

func (l *load[K, V, T]) indexOf(key K) (int, bool) {
	found, err := l.job.store.Locate(key)
	i, ok := l.indexOfID(found.ID)
	return i, ok && err == nil
}

func (l *load[K, V, T]) indexOfID(id string) (int, bool) {
	l.indexed.Do(func() {
		l.index = make(map[string]int, len(l.flights))
		for i, f := range l.flights {
			l.index[f.id] = i
		}
	})
	i, ok := l.index[id]
	return i, ok
}

func (l *load[K, V, T]) ticketOf(key K) (ticket T, ok bool) {
	if i, asked := l.indexOf(key); asked {
		return l.fills[i].Ticket, true
	}
	return ticket, false
}

func (l *load[K, V, T]) anyTicket(matches func(*T) bool) bool {
	return len(subset.Where(l.fills, func(f *Fill[V, T]) bool { return matches(&f.Ticket) })) > 0
}
