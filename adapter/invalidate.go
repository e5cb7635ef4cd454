package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/script"
)

// InvalidationOutcome says what an invalidation did.
type InvalidationOutcome uint8

// The outcomes of an invalidation. NotApplied and Indeterminate come with an error.
const (
	// AlreadyAbsent means that Redis held nothing for the targets.
	AlreadyAbsent InvalidationOutcome = iota
	// Removed means that it held something for at least one.
	Removed
	// NotApplied means that Redis is certainly unchanged.
	NotApplied
	// Indeterminate means that it may have changed.
	Indeterminate
	// InvalidationOutcomes is their number.
	InvalidationOutcomes
)

func (o InvalidationOutcome) String() string {
	return [...]string{"already_absent", "invalidated", "not_applied", "indeterminate"}[o]
}

// An invalidation takes this many targets at a time, which bounds its memory: a tag is 256 removals.
const targetsAtOnce = 1024

type noWaitKey struct{}

// WithoutFenceWait returns a context whose invalidations return as soon as
// Redis has confirmed them.
func WithoutFenceWait(ctx context.Context) context.Context {
	return context.WithValue(ctx, noWaitKey{}, true)
}

// awaitFence outlasts every fence that was renewed before the last reply from Redis.
func awaitFence(ctx context.Context) {
	if ctx.Value(noWaitKey{}) == nil {
		time.Sleep(fence.Wait)
	}
}

// Invalidate removes the targets under every identity, whether or not ctx has
// ended. Invalid targets are reported, and do not hold up the others.
func (b *Backend) Invalidate(ctx context.Context, targets ...Target) (InvalidationOutcome, error) {
	if len(targets) == 0 {
		return AlreadyAbsent, nil
	}
	return b.change(ctx, targets, func(t *tally) {
		valid := slices.DeleteFunc(slices.Clone(targets), func(target Target) bool {
			err := target.Validate()
			t.invalid = cmp.Or(t.invalid, err)
			return err != nil
		})
		b.remove(t, b.spaces, valid)
	})
}

// change is what every write shares: the check of the fleet, the fence and the outcome.
func (b *Backend) change(ctx context.Context, targets []Target, write func(*tally)) (outcome InvalidationOutcome, err error) {
	b.changing.Add(1)
	defer b.changing.Add(-1)
	if !b.draining.Load() {
		b.awaited.Add(1)
		defer b.awaited.Add(-1)
	}
	if b.cfg.Trace != nil {
		end := b.cfg.Trace(ctx, len(targets))
		defer func() { end(outcome, err) }()
	}
	mismatch := b.fleet.check()
	var t tally
	write(&t)
	var doubt error
	if t.confirmed {
		awaitFence(ctx)
		if doubt = mismatch(); doubt != nil {
			t.unconfirmed = slices.Clone(targets)
		}
	}
	outcome, err = t.outcome()
	if err = errors.Join(err, doubt); err != nil {
		b.log.Warn(ctx, "fencecache: an invalidation failed", slog.Any("error", err))
	}
	return outcome, err
}

// remove queues whatever fails.
func (b *Backend) remove(t *tally, spaces []*keys.Space, targets []Target) {
	for part := range slices.Chunk(targets, targetsAtOnce) {
		var removals []removal
		for _, space := range spaces {
			removals = b.expand(removals, space, part)
		}
		failed := make([]bool, len(part))
		for i, op := range b.send(removals) {
			t.add(op)
			b.voidCopies(removals[i], op.Err)
			failed[removals[i].target] = failed[removals[i].target] || op.Err != nil
		}
		for i, target := range part {
			if failed[i] {
				t.unconfirmed = append(t.unconfirmed, target)
			}
		}
	}
}

func (b *Backend) send(removals []removal) []*conn.Op {
	batch := conn.Batch{Ops: make([]conn.Op, len(removals))}
	for i, r := range removals {
		if keys.KindOf(r.key) == keys.EntryKey {
			batch.Ops[i] = script.Invalidate(r.key, r.shard, r.floor, r.floorTTL)
		} else {
			batch.Ops[i] = conn.Op{Command: conn.Delete, Keys: []string{r.key}, Shard: r.shard}
		}
	}
	ops := batch.Unsent()
	b.pool.Run(ops...)
	return ops
}

// voidCopies makes this pod exact at once, without waiting for a push. A failed
// removal is queued first: a reader notes the counters and then looks at the
// queue, so it either bypasses Redis or makes a copy that is already void.
func (b *Backend) voidCopies(r removal, err error) {
	if err != nil {
		b.backlog.add(r)
	}
	b.pool.Changed(r.key)
}

// tally sums up the ops of one invalidation.
type tally struct {
	confirmed, removed, uncertain bool
	failure, invalid              error
	unconfirmed                   []Target
}

func (t *tally) add(op *conn.Op) {
	t.uncertain, t.failure = t.uncertain || op.Uncertain, cmp.Or(t.failure, op.Err)
	if op.Err == nil {
		t.confirmed, t.removed = true, t.removed || op.Uncertain || op.Number() > 0
	}
}

func (t *tally) outcome() (InvalidationOutcome, error) {
	switch {
	case t.failure != nil && (t.confirmed || t.uncertain):
		return Indeterminate, t.failed(ErrIndeterminate)
	case t.failure != nil:
		return NotApplied, t.failed(ErrNotApplied)
	case !t.confirmed:
		return NotApplied, t.invalid
	case t.removed:
		return Removed, t.invalid
	}
	return AlreadyAbsent, t.invalid
}

func (t *tally) failed(kind error) error {
	fate := "this pod bypasses the cache and retries"
	if errors.Is(t.failure, conn.ErrClosed) {
		fate = "it will not be retried"
	}
	return errors.Join(fmt.Errorf("%w (%s): %w", kind, fate, &UnconfirmedError{Targets: t.unconfirmed, Err: t.failure}), t.invalid)
}
