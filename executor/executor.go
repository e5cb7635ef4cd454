// Package executor is the cache-aside policy: single-flight, the bulkhead, stale
// values and shadow checks. It knows nothing of Redis, and leaves it to a [Store]
// to say what is cached and who may share a load.
//
// A single read is a batch of one. read.go is the caller's side of a read, and
// miss.go has the steps of a miss. Most programs use it through package fencecache.
package executor

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

// Executor runs the reads of one region.
type Executor[K comparable, V, T any] struct {
	cfg         RegionConfig
	group       *Group
	store       Store[K, V, T]
	coordinator Coordinator[V, T]
	notFound    error
	log         telemetry.Warnings

	bulkhead, checks bulkhead
	missRate         missRate
	singles, timers  sync.Pool

	mu       sync.Mutex
	flights  map[string]*flight[K, V, T] // the latest of each ID
	inFlight int
}

// New takes a nil coordinator for a store that needs no claim before a load.
func New[K comparable, V, T any](group *Group, store Store[K, V, T], coordinator Coordinator[V, T], cfg RegionConfig) (*Executor[K, V, T], error) {
	if err := cfg.Complete(); err != nil {
		return nil, err
	}
	e := &Executor[K, V, T]{
		cfg: cfg, group: group, store: store, coordinator: coordinator, log: telemetry.Warnings{Log: cfg.Logger},
		bulkhead: make(bulkhead, cfg.MaxConcurrentLoads), checks: make(bulkhead, maxShadowChecks),
		singles: sync.Pool{New: func() any { return new(single[K, V, T]) }},
		timers:  sync.Pool{New: func() any { return time.NewTimer(cfg.WaitTimeout) }},
		flights: map[string]*flight[K, V, T]{},
	}
	e.notFound = e.absence(ErrNotFound)
	return e, nil
}

// Loader reads the source. Exactly one of its functions is set.
type Loader[K comparable, V any] struct {
	One  func(context.Context, K) (V, error)
	Many func(context.Context, []K) (map[K]V, error)
}

// single is the memory of a batch of one.
type single[K comparable, V, T any] struct {
	keys    [1]K
	found   [1]Found[V, T]
	answers [1]answer[V]
}

// Get is fencecache.Region.Fetch.
func (e *Executor[K, V, T]) Get(ctx context.Context, key K, load func(context.Context, K) (V, error)) (result Result[V], err error) {
	if load == nil {
		return Result[V]{}, errNilLoader
	}
	located, err := e.store.Locate(key)
	if err != nil {
		return Result[V]{}, err
	}
	s := e.singles.Get().(*single[K, V, T])
	s.keys[0], s.found[0] = key, located
	e.read(ctx, Loader[K, V]{One: load}, s.keys[:], s.found[:], s.answers[:])
	result, err, *s = s.answers[0].Result, s.answers[0].err, single[K, V, T]{}
	e.singles.Put(s)
	return result, err
}

// GetMany is fencecache.Region.GetOrLoadMany. It adds what it gets to values.
func (e *Executor[K, V, T]) GetMany(ctx context.Context, keys []K, load func(context.Context, []K) (map[K]V, error), values map[K]V) (first error) {
	if load == nil {
		return errNilLoader
	}
	distinct, found := make([]K, 0, len(keys)), make([]Found[V, T], 0, len(keys))
	index, aliases := make(map[string]int, len(keys)), map[K]int{}
	for _, key := range keys {
		located, err := e.store.Locate(key)
		if i, repeated := index[located.ID]; err != nil {
			first = cmp.Or(first, err)
		} else if !repeated {
			index[located.ID], distinct, found = len(distinct), append(distinct, key), append(found, located)
		} else if key != distinct[i] {
			aliases[key] = i
		}
	}
	answers := make([]answer[V], len(distinct))
	e.read(ctx, Loader[K, V]{Many: load}, distinct, found, answers)
	for i := range answers {
		if a := &answers[i]; a.err == nil {
			values[distinct[i]] = a.Value
		} else if a.Outcome == OutcomeFailed {
			first = cmp.Or(first, a.err)
		}
	}
	for key, i := range aliases {
		if answers[i].err == nil {
			values[key] = e.store.Clone(answers[i].Value)
		}
	}
	return first
}

// LocalHit accounts for a read that its caller answered from the store's
// memory, which is faster than Get. It returns the read's error.
func (e *Executor[K, V, T]) LocalHit(ctx context.Context, key K, outcome Outcome, loader Loader[K, V]) error {
	e.cfg.Counters.count(TierLocal, outcome)
	if e.cfg.ShadowRate > 0 {
		e.sample(ctx, key, loader)
	}
	if outcome == OutcomeNegativeHit {
		return e.notFound
	}
	return nil
}

// read gives each of the distinct keys an answer, as the mode says.
func (e *Executor[K, V, T]) read(ctx context.Context, loader Loader[K, V], keys []K, found []Found[V, T], answers []answer[V]) {
	if len(keys) == 0 {
		return
	}
	mode := e.group.Mode()
	r := reader[K, V, T]{Executor: e, ctx: ctx, loader: loader, bypass: mode == InvalidateOnly}
	r.read(keys, found, answers)
	for i := range answers {
		e.cfg.Counters.count(answers[i].Tier, answers[i].Outcome)
		if mode == On && e.cfg.ShadowRate > 0 && answers[i].Outcome.isHit() {
			e.sample(ctx, keys[i], loader)
		}
	}
	if mode == Shadow {
		e.shadow(ctx, loader, keys, answers)
	}
}

// absence is the error of a key that the source does not have, or nil if err does not say that.
func (e *Executor[K, V, T]) absence(err error) error {
	ours, theirs := errors.Is(err, ErrNotFound), e.cfg.NotFound != nil && errors.Is(err, e.cfg.NotFound)
	switch {
	case !ours && !theirs || errors.As(err, new(*batchAbsenceError)):
		return nil
	case e.cfg.NotFound == nil:
		return err
	}
	return &absenceError{err, e.cfg.NotFound}
}
