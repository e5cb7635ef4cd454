package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// load is one call of the loader.
type load[K comparable, V, T any] struct {
	loadContext
	job     *job[K, V, T]
	timeout tasks.Deadline

	flights []*flight[K, V, T]
	fills   []Fill[V, T] // one for each flight
	absent  error        // for the keys that the source does not have
}

// begin fixes who may share the load; see [Sharing].
func (j *job[K, V, T]) begin(flights []*flight[K, V, T], held slots) *load[K, V, T] {
	l := &load[K, V, T]{job: j, flights: flights, fills: make([]Fill[V, T], len(flights)), absent: j.notFound}
	l.life, l.values, l.deadline = j.group.tasks.Context(), j.values, time.Now().Add(j.cfg.LoadTimeout)
	l.typed, l.outer, l.within, l.held = l, j.outer, j.bulkheads(), held
	l.holders.Store(1)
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
func (l *load[K, V, T]) run() (ok bool) {
	cfg, ctx := &l.job.cfg, context.Context(&l.loadContext)
	l.job.loads.Set(&l.timeout, mono.Now().Add(cfg.LoadTimeout), l)
	cfg.Counters.Loads.Add(1)
	cfg.Counters.Loading.Add(1)
	if cfg.Tracer != nil {
		ctx = cfg.Tracer.StartLoad(ctx, len(l.flights))
	}
	err := errLoaderExited
	defer func() { // deferred, so that it also follows runtime.Goexit
		if err != nil {
			cfg.Counters.LoadFailures.Add(1)
			if overdue := l.overdue(); overdue != nil && !errors.Is(err, overdue) {
				err = fmt.Errorf("%w: %w", overdue, err)
			}
		}
		inTime := l.job.loads.Withdraw(&l.timeout)
		l.end()
		cfg.Counters.Loading.Add(-1)
		l.letGo()
		if cfg.Tracer != nil {
			cfg.Tracer.EndLoad(ctx, cfg.LoadTimeout-time.Until(l.deadline), err)
		}
		if ok = inTime && err == nil; ok {
			for i := range l.fills {
				l.fills[i].TTL, l.fills[i].Declined = max(l.ttlOf(i), 0), l.ttlOf(i) == declined
			}
		} else if inTime {
			l.job.fail(l, err)
		}
	}()
	err = l.callLoader(ctx)
	return
}

// Expire takes the flights from a loader that outstays its deadline, so that
// others can load the keys. It keeps its slots: it is still a call on the source.
func (l *load[K, V, T]) Expire() {
	l.end()
	l.job.fail(l, l.overdue())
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

func (l *load[K, V, T]) ticket(i int) (ticket T, ok bool) {
	if i < len(l.fills) {
		return l.fills[i].Ticket, true
	}
	return ticket, false
}
