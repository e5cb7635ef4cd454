package executor

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/envelope"
	"github.com/fencecache/fencecache/internal/model"
	"github.com/fencecache/fencecache/internal/mono"
	"github.com/fencecache/fencecache/internal/tasks"
)

// The pauses before each new try of a load that came back below the floor.
var reloadPauses = [...]time.Duration{20 * time.Millisecond, 50 * time.Millisecond, 130 * time.Millisecond, 300 * time.Millisecond}

// A stack trace prints each frame's arguments, and one of them is the key.
var frameArguments = regexp.MustCompile(`(?m)\([^()]*\)$`)

// loaded is what a loader call returned.
type loaded[K comparable, V any] struct {
	one    V
	many   map[K]V
	absent bool
	err    error
}

// load makes one loader call for the flights, and records what it returns.
//
// A loader that outstays its deadline loses its flights, so that others can
// load the keys, but keeps its slots: it is still a call on the source.
func (j *job[K, V]) load(flights []*flight[K, V]) {
	held, err := j.enter()
	if err != nil {
		j.cfg.Stats.Refusals.Add(int64(len(flights)))
		j.abort(flights, err)
		return
	}
	l := j.begin(flights, held)
	timed, cancel := context.WithTimeoutCause(j.group.Context(), j.cfg.LoadTimeout, ErrLoadTimeout)
	j.group.Add()
	inTime := context.AfterFunc(timed, func() {
		defer j.group.Done()
		l.end()
		j.failAll(flights, context.Cause(timed))
	})
	ctx, measured := j.cfg.Stats.StartLoad(&loadContext{Context: timed, values: j.values, load: &l.load}, len(flights))

	got := loaded[K, V]{err: errLoaderExited}
	defer func() { // deferred, so that it also follows runtime.Goexit
		l.end()
		l.letGo()
		measured.End(ctx, got.err)
		ours := inTime()
		if got.err != nil && timed.Err() != nil {
			got.err = context.Cause(timed)
		}
		cancel()
		if ours {
			j.group.Done()
			j.record(flights, l, &got)
		}
	}()
	j.call(ctx, l.keys, &got)
}

// begin fixes who may share the load: those who started before this moment.
func (j *job[K, V]) begin(flights []*flight[K, V], held slots) *keyedLoad[K] {
	l := &keyedLoad[K]{keys: make([]K, len(flights))}
	l.parent, l.within, l.held, l.keyed = j.parent, j.bulkheads(), held, l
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
	return l
}

func (j *job[K, V]) call(ctx context.Context, keys []K, got *loaded[K, V]) {
	defer model.Catch(&got.err)
	if j.loader.One != nil {
		got.one, got.err = j.loader.One(ctx, keys[0])
		if got.absent = errors.Is(got.err, model.ErrNotFound); got.absent {
			got.err = nil
		}
		return
	}
	got.many, got.err = j.loader.Many(ctx, slices.Clone(keys))
	if errors.Is(got.err, model.ErrNotFound) {
		got.err = errBatchNotFound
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

func (j *job[K, V]) record(flights []*flight[K, V], l *keyedLoad[K], got *loaded[K, V]) {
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
		chosen := l.chosen(it.Key)
		it.Result = model.Result[V]{Value: value}
		it.Fill = model.Fill{Absent: !found, TTL: max(chosen.ttl, 0), Declined: chosen.set && chosen.ttl <= 0}
	}
	j.store.Record(itemsOf(flights))

	var again []*flight[K, V]
	j.finish(slices.DeleteFunc(slices.Clone(flights), func(f *flight[K, V]) bool {
		retry := f.item.Fill.Outcome == model.FillBelowFloor && f.reloads < len(reloadPauses)
		if retry {
			again = append(again, f)
		} else {
			conclude(&f.item)
		}
		return retry
	}))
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
