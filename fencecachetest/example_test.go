package fencecachetest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/fencecachetest"
)

// exampleT stands in for a test's *testing.T.
type exampleT struct{ cleanup func() }

func (*exampleT) Helper()                           {}
func (*exampleT) Logf(string, ...any)               {}
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanup = f }

func ExampleNew() {
	t := &exampleT{} // in a test, its *testing.T
	defer func() { t.cleanup() }()

	cache := fencecachetest.New(t)
	prices, _ := fencecache.NewRegion(cache.Client, "price", fencecache.RegionConfig[int64, int]{})

	for range 2 {
		result, _ := prices.Fetch(context.Background(), 42, func(context.Context, int64) (int, error) { return 10000, nil })
		fmt.Println(result.Value, result.Outcome)
	}
	// Output:
	// 10000 loaded
	// 10000 hit
}

func ExampleCache_Advance() {
	t := &exampleT{}
	defer func() { t.cleanup() }()

	cache := fencecachetest.New(t)
	prices, _ := fencecache.NewRegion(cache.Client, "price", fencecache.RegionConfig[int64, int]{SoftTTL: time.Minute, HardTTL: time.Hour})
	ctx := context.Background()
	working := func(context.Context, int64) (int, error) { return 10000, nil }
	broken := func(context.Context, int64) (int, error) { return 0, errors.New("the database is down") }
	_, _ = prices.GetOrLoad(ctx, 42, working)

	cache.Advance(time.Minute)
	fmt.Println(prices.GetOrLoad(ctx, 42, broken))

	cache.Advance(time.Hour)
	fmt.Println(prices.GetOrLoad(ctx, 42, broken))
	// Output:
	// 10000 <nil>
	// 0 the database is down
}

func ExampleCache_Fail() {
	t := &exampleT{}
	defer func() { t.cleanup() }()

	cache := fencecachetest.New(t)
	writer, _ := fencecache.NewRegion(cache.Client, "price", fencecache.RegionConfig[int64, int]{})
	reader, _ := fencecache.NewRegion(cache.NewPod(), "price", fencecache.RegionConfig[int64, int]{})
	ctx, price := context.Background(), 10000
	load := func(context.Context, int64) (int, error) { return price, nil }
	fmt.Println(reader.GetOrLoad(ctx, 42, load))

	cache.Fail()
	price = 12000
	fmt.Println(errors.Is(writer.Invalidate(ctx, 42), fencecache.ErrNotApplied))

	cache.Restore()
	fmt.Println(reader.GetOrLoad(ctx, 42, load))
	// Output:
	// 10000 <nil>
	// true
	// 12000 <nil>
}
