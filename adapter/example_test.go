package adapter_test

import (
	"context"
	"fmt"

	"github.com/alicebob/miniredis/v2"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/executor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openPrices() (prices *adapter.Store[int64, int], backend *adapter.Backend, stop func()) {
	redis := must(miniredis.Run())
	backend = must(adapter.Open(context.Background(), adapter.Config{
		URL: "redis://" + redis.Addr(), Namespace: "dev:shop", Secret: []byte("16 bytes or more, the same on every pod"),
	}))
	return must(adapter.NewStore(backend, "price", adapter.RegionConfig[int64, int]{})), backend, func() {
		backend.Drain(context.Background(), func() {})
		backend.Close()
		redis.Close()
	}
}

// A fill is refused if its key was invalidated after its lookup.
func ExampleRegion() {
	store, _, stop := openPrices()
	defer stop()
	ctx, prices := context.Background(), store.Region()

	slow := must(prices.Lookup(ctx, 42))
	must(prices.Invalidate(ctx, 42))
	fmt.Println(slow.Status, must(prices.Record(ctx, slow.Token, 10000, adapter.OnlyIfAbsent)))

	next := must(prices.Lookup(ctx, 42))
	fmt.Println(next.Status, must(prices.Record(ctx, next.Token, 12000, adapter.OnlyIfAbsent)))

	last := must(prices.Lookup(ctx, 42))
	fmt.Println(last.Status, last.Detail, last.Value)
	// Output:
	// miss invalidated
	// miss stored
	// hit fresh 12000
}

// The three layers, put together as fencecache.NewRegion does.
func ExampleStore() {
	store, backend, stop := openPrices()
	defer stop()
	ctx, group := context.Background(), must(executor.NewGroup(0, executor.On))
	defer group.Stop(ctx, adapter.ErrClosed)
	prices := must(executor.New(group, store, coordination.New(store, nil), executor.RegionConfig{}))

	for _, price := range []int{10000, 12000} {
		fmt.Println(must(backend.Invalidate(ctx, adapter.KeyTarget("price", "42"))))
		result := must(prices.Get(ctx, 42, func(context.Context, int64) (int, error) { return price, nil }))
		fmt.Println(result.Value, result.Outcome)
	}
	// Output:
	// already_absent
	// 10000 loaded
	// invalidated
	// 12000 loaded
}
