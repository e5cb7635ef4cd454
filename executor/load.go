package executor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// The pauses before each new try of a load that came back below the floor.
var reloadPauses = [...]time.Duration{20 * time.Millisecond, 50 * time.Millisecond, 130 * time.Millisecond, 300 * time.Millisecond}

// A stack trace prints each frame's arguments, and one of them is the key.
var frameArguments = regexp.MustCompile(`(?m)\([^()]*\)$`)

// call is one call of the loader, and what it returned.
type call[K comparable, V any] struct {
	keyedLoad[K]
	deadline tasks.Deadline
	job      *job[K, V]
	flights  []*flight[K, V]

	one    V
	many   map[K]V
	absent bool
	err    error
}

// load makes one loader call for the flights, and records what it returns.
func (j *job[K, V]) load(flights []*flight[K, V]) {
	held, err := j.enter()
	if err != nil {
		j.cfg.Stats.Refusals.Add(int64(len(flights)))
		j.abort(flights, err)
		return
	}
	c := j.begin(flights, held)
	j.loads.Set(&c.deadline, c.ends, c)
	ctx, measured := j.cfg.Stats.StartLoad(&c.load, len(flights))

	defer func() { // deferred, so that it also follows runtime.Goexit
		if c.err != nil {
			c.err = cmp.Or(c.overdue(), c.err)
		}
		ours := j.loads.Withdraw(&c.deadline)
		c.end()
		c.letGo()
		measured.End(ctx, c.err)
		if ours {
			j.record(c)
		}
	}()
	c.err = errLoaderExited
	c.run(ctx)
}

// Expire takes the flights from a loader that outstays its deadline, so that
// others can load the keys. It keeps its slots: it is still a call on the source.
func (c *call[K, V]) Expire() {
	c.end()
	c.job.failAll(c.flights, c.overdue())
}

// begin fixes who may share the load: those who started before this moment.
func (j *job[K, V]) begin(flights []*flight[K, V], held slots) *call[K, V] {
	c := &call[K, V]{job: j, flights: flights}
	l := &c.keyedLoad
	l.keys, l.keyed = make([]K, len(flights)), l
	l.life, l.values = j.group.Context(), j.values
	l.parent, l.within, l.held = j.parent, j.bulkheads(), held
	l.holders.Store(1)
	for i, f := range flights {
		l.keys[i] = f.item.Key
		l.lagging = l.lagging || f.item.Seen.Lagging
		if floor := f.item.Seen.Floor; floor.Set {
			if l.floors == nil {
				l.floors = map[K]envelope.Revision{}
			}
			l.floors[f.item.Key] = floor
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	now := mono.Now()
	for _, f := range flights {
		f.basis = basis{asOf: now, token: f.item.Seen.Entry.Token, lagging: f.item.Seen.Lagging}
	}
	l.ends = now.Add(j.cfg.LoadTimeout)
	return c
}

func (c *call[K, V]) run(ctx context.Context) {
	defer model.Catch(&c.err)
	loader := c.job.loader
	if loader.One != nil {
		c.one, c.err = loader.One(ctx, c.keys[0])
		if c.absent = errors.Is(c.err, model.ErrNotFound); c.absent {
			c.err = nil
		}
		return
	}
	c.many, c.err = loader.Many(ctx, slices.Clone(c.keys))
	if errors.Is(c.err, model.ErrNotFound) {
		c.err = errBatchNotFound
	}
}

func (j *job[K, V]) failAll(flights []*flight[K, V], err error) {
	if panicked, ok := errors.AsType[*model.PanicError](err); ok {
		j.cfg.Stats.Warn("fencecache: a loader panicked", flights[0].item.Names[0],
			slog.String("stack", string(frameArguments.ReplaceAll(panicked.Stack, nil))))
	}
	for _, f := range flights {
		fail(&f.item, err)
	}
	j.finish(flights)
}

func (j *job[K, V]) record(got *call[K, V]) {
	flights := got.flights
	if got.err != nil {
		if j.cfg.BackgroundRefresh && !transient(got.err) {
			j.dropStale(flights)
		}
		j.failAll(flights, got.err)
		return
	}
	for _, f := range flights {
		it := &f.item
		value, found := got.one, !got.absent
		if j.loader.One == nil {
			value, found = got.many[it.Key]
		}
		chosen := got.chosen(it.Key)
		it.Result = model.Result[V]{Value: value}
		it.Fill = model.Fill{Absent: !found, TTL: max(chosen.ttl, 0), Declined: chosen.set && chosen.ttl <= 0}
	}
	j.store.Record(itemsOf(flights))

	var again []*flight[K, V]
	flights = slices.DeleteFunc(flights, func(f *flight[K, V]) bool {
		retry := f.item.Fill.Outcome == model.FillBelowFloor && f.reloads < len(reloadPauses)
		if retry {
			again = append(again, f)
		} else {
			conclude(&f.item)
		}
		return retry
	})
	j.finish(flights)
	if len(again) > 0 {
		j.group.Go(func() { j.reload(again) })
	}
}

// dropStale lets the next caller meet a permanent error that nobody waited for.
func (j *job[K, V]) dropStale(flights []*flight[K, V]) {
	var stale []*model.Item[K, V]
	for _, f := range flights {
		if f.item.Seen.Detail == model.Stale {
			f.item.Fill = model.Fill{Absent: true, Declined: true}
			stale = append(stale, &f.item)
		}
	}
	j.store.Record(stale)
}

// conclude turns a recorded fill into the item's result.
func conclude[K comparable, V any](it *model.Item[K, V]) {
	fill, outcome := &it.Fill, model.OutcomeLoaded
	if it.Seen.Status == model.Unavailable || it.Seen.Status == model.IncompatibleSchema {
		outcome = model.OutcomeBypassed
	}
	switch {
	case fill.Outcome == model.FillUnencodable:
		fail(it, fill.Err)
	case fill.Outcome == model.FillBelowFloor:
		fail(it, &model.BelowFloorError{Revision: fill.Revision.N, Floor: it.Seen.Floor.N})
	case fill.Absent:
		fail(it, model.ErrNotFound)
		fallthrough
	default:
		it.Result.Outcome = outcome
	}
	it.Result.Fill, it.Result.Stored = fill.Outcome, fill.Outcome == model.FillStored
}

// reload gives a lagging source a moment, and looks again: the floor may have
// come with an invalidation, which ended the observation.
func (j *job[K, V]) reload(flights []*flight[K, V]) {
	if !tasks.Sleep(j.group.Context(), reloadPauses[flights[0].reloads]) {
		j.abort(flights, context.Cause(j.group.Context()))
		return
	}
	var observed []*flight[K, V]
	for _, f := range flights {
		f.reloads++
		f.item.Fill, f.item.Result, f.claims = model.Fill{}, model.Result[V]{}, 0
		if f.item.Seen.NeedsLoad() {
			observed = append(observed, f)
		}
	}
	if len(observed) > 0 {
		j.claim(observed)
	}
	j.run(flights)
}
