// Package demo runs two classic cache-aside failures, once on plain GET, SET
// and DEL and once on fencecache. The scenarios are the same code for both.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// The figures of the scenarios.
const (
	OldPrice      = 10000
	NewPrice      = 12000
	Pods          = 4
	CallersPerPod = 50
	SourceTime    = 100 * time.Millisecond
)

// The products that the scenarios read.
const (
	racedProduct   = 1
	popularProduct = 2
)

// keyTTL is how long the demo's keys last if it cannot remove them.
const keyTTL = time.Minute

// Outcome is how one kind of cache fared.
type Outcome struct {
	// Prices is what each pod read after the race.
	Prices []int64 `json:"prices_after_race"`
	// SourceCalls is how many loads the stampede caused.
	SourceCalls int64 `json:"stampede_source_calls"`
}

// Report has both outcomes.
type Report struct {
	Plain      Outcome `json:"plain"`
	Fencecache Outcome `json:"fencecache"`
}

type loader = func(context.Context, int64) (int64, error)

// pod is one process's cache of prices. A fencecache region is one as it stands.
type pod interface {
	GetOrLoad(ctx context.Context, id int64, load loader) (int64, error)
	Invalidate(ctx context.Context, ids ...int64) error
}

// Run takes a session on a namespace that nobody else uses, and leaves it empty.
func Run(ctx context.Context, s *inspect.Session) (report Report, err error) {
	defer func() {
		if failure := removeKeys(s); failure != nil && err == nil {
			err = fmt.Errorf("removing the demo's keys, which expire by themselves: %w", failure)
		}
	}()
	if report.Plain, err = play(ctx, s, withPlainPod, nil); err != nil {
		return report, fmt.Errorf("with GET, SET and DEL: %w", err)
	}
	if report.Fencecache, err = play(ctx, s, withFencedPod, nil); err != nil {
		return report, fmt.Errorf("with fencecache: %w", err)
	}
	return report, nil
}

// starter starts a pod, which lasts for as long as use runs.
type starter func(ctx context.Context, s *inspect.Session, use func(pod) error) error

// play starts pods until there are enough, and runs both scenarios on them.
func play(ctx context.Context, s *inspect.Session, start starter, pods []pod) (outcome Outcome, err error) {
	if len(pods) < Pods {
		err = start(ctx, s, func(p pod) (err error) {
			outcome, err = play(ctx, s, start, append(pods, p))
			return err
		})
		return outcome, err
	}
	if outcome.Prices, err = race(ctx, pods); err == nil {
		outcome.SourceCalls, err = stampede(ctx, pods)
	}
	return outcome, err
}

// race has a write overtake a slow reader, and returns what each pod reads afterwards:
//
//  1. Reader: misses, and reads the old price from the database.
//  2. Writer: commits the new price, and invalidates.
//  3. Reader: stores what it read.
func race(ctx context.Context, pods []pod) (prices []int64, err error) {
	var database atomic.Int64
	database.Store(OldPrice)
	reader, writer := pods[0], pods[1]

	write := sync.OnceValue(func() error {
		database.Store(NewPrice)
		return writer.Invalidate(ctx, racedProduct)
	})
	if _, err := reader.GetOrLoad(ctx, racedProduct, func(context.Context, int64) (int64, error) {
		price := database.Load()
		return price, write()
	}); err != nil {
		return nil, err
	}

	for _, p := range pods {
		price, err := p.GetOrLoad(ctx, racedProduct, func(context.Context, int64) (int64, error) { return database.Load(), nil })
		if err != nil {
			return nil, err
		}
		prices = append(prices, price)
	}
	return prices, nil
}

// stampede has every caller ask for one missing key at once, and counts the loads.
func stampede(ctx context.Context, pods []pod) (int64, error) {
	var calls atomic.Int64
	load := func(ctx context.Context, _ int64) (int64, error) {
		calls.Add(1)
		tasks.Sleep(ctx, SourceTime)
		return NewPrice, ctx.Err()
	}
	errs := make([]error, len(pods)*CallersPerPod)
	start := make(chan struct{})
	var callers sync.WaitGroup
	for i := range errs {
		callers.Go(func() {
			<-start
			var price int64
			if price, errs[i] = pods[i%len(pods)].GetOrLoad(ctx, popularProduct, load); errs[i] == nil && price != NewPrice {
				errs[i] = errors.New("a caller got the wrong price")
			}
		})
	}
	close(start)
	callers.Wait()
	return calls.Load(), cmp.Or(errs...)
}
