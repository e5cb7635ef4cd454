package fencecache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/adapter"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// exampleRegion is a region of prices on an embedded Redis.
func exampleRegion(cfg fencecache.RegionConfig[string, int]) (prices *fencecache.Region[string, int], stop func()) {
	server, err := miniredis.Run()
	check(err)
	client, err := fencecache.Open(context.Background(), configFor("redis://"+server.Addr()))
	check(err)
	prices, err = fencecache.NewRegion(client, "price", cfg)
	check(err)
	return prices, func() {
		check(client.Close())
		server.Close()
	}
}

func Example() {
	server, err := miniredis.Run() // stands in for your Redis
	check(err)
	defer server.Close()

	ctx := context.Background()
	client, err := fencecache.Open(ctx, fencecache.Config{
		URL:            "redis://" + server.Addr(),
		Namespace:      "prod:shop:catalog",
		Secret:         []byte("16 bytes or more, from your secret store"),
		CommandTimeout: 5 * time.Second, // miniredis is slower than Redis
	})
	check(err)
	defer client.Close()

	type Product struct {
		Name  string
		Price int
	}
	products, err := fencecache.NewRegion(client, "product", fencecache.RegionConfig[int64, Product]{})
	check(err)

	database := map[int64]Product{42: {"Kettle", 10000}}
	show := func() {
		product, err := products.GetOrLoad(ctx, 42, func(_ context.Context, id int64) (Product, error) {
			fmt.Println("reading the database")
			return database[id], nil
		})
		check(err)
		fmt.Println(product.Name, product.Price)
	}
	show()
	show()

	database[42] = Product{"Kettle", 12000}
	check(products.Invalidate(ctx, 42))
	show()
	// Output:
	// reading the database
	// Kettle 10000
	// Kettle 10000
	// reading the database
	// Kettle 12000
}

// A write lands while a load is under way. The load's caller started before
// the write and gets the old price, but nobody after it does.
func ExampleRegion_Fetch() {
	prices, stop := exampleRegion(fencecache.RegionConfig[string, int]{})
	defer stop()

	ctx, price := context.Background(), 10000
	result, err := prices.Fetch(ctx, "kettle", func(context.Context, string) (int, error) {
		read := price
		price = 12000 // another pod commits and invalidates
		return read, prices.Invalidate(ctx, "kettle")
	})
	check(err)
	fmt.Println(result.Value, "from", result.Tier, "fill:", result.Fill)

	for range 2 {
		result, err = prices.Fetch(ctx, "kettle", func(context.Context, string) (int, error) { return price, nil })
		check(err)
		fmt.Println(result.Value, result.Outcome, "fill:", result.Fill)
	}
	// Output:
	// 10000 from source fill: invalidated
	// 12000 loaded fill: stored
	// 12000 hit fill: none
}

func ExampleRegion_GetOrLoad_notFound() {
	prices, stop := exampleRegion(fencecache.RegionConfig[string, int]{NegativeTTL: time.Minute})
	defer stop()

	for range 2 {
		_, err := prices.GetOrLoad(context.Background(), "unicorn", func(context.Context, string) (int, error) {
			fmt.Println("reading the database")
			return 0, fencecache.ErrNotFound
		})
		fmt.Println("absent:", errors.Is(err, fencecache.ErrNotFound))
	}
	// Output:
	// reading the database
	// absent: true
	// absent: true
}

func ExampleRegion_GetOrLoadMany() {
	prices, stop := exampleRegion(fencecache.RegionConfig[string, int]{})
	defer stop()

	load := func(_ context.Context, names []string) (map[string]int, error) {
		fmt.Println("reading", len(names))
		found := map[string]int{}
		for _, name := range names {
			if price, ok := map[string]int{"kettle": 10000, "mug": 900}[name]; ok {
				found[name] = price
			}
		}
		return found, nil
	}
	for _, names := range [][]string{{"kettle", "unicorn"}, {"kettle", "unicorn", "mug"}} {
		found, err := prices.GetOrLoadMany(context.Background(), names, load)
		check(err)
		fmt.Println(found)
	}
	// Output:
	// reading 2
	// map[kettle:10000]
	// reading 1
	// map[kettle:10000 mug:900]
}

func ExampleRegion_Adapter() {
	prices, stop := exampleRegion(fencecache.RegionConfig[string, int]{})
	defer stop()

	ctx := context.Background()
	found, err := prices.Adapter().Lookup(ctx, "kettle")
	check(err)
	fmt.Println(found.Status)

	price := 10000 // read the source only after the lookup
	outcome, err := prices.Adapter().Record(ctx, found.Token, price, adapter.OnlyIfAbsent)
	check(err)
	fmt.Println(outcome)

	found, err = prices.Adapter().Lookup(ctx, "kettle")
	check(err)
	fmt.Println(found.Status, found.Detail, found.Value)
	// Output:
	// miss
	// stored
	// hit fresh 10000
}

func ExampleDontCache() {
	prices, stop := exampleRegion(fencecache.RegionConfig[string, int]{})
	defer stop()

	result, err := prices.Fetch(context.Background(), "kettle", func(ctx context.Context, _ string) (int, error) {
		fencecache.DontCache(ctx) // the discount service is down, so this is only the list price
		return 10000, nil
	})
	check(err)
	fmt.Println(result.Value, result.Fill)
	// Output: 10000 declined
}

func ExamplePermanent() {
	prices, stop := exampleRegion(fencecache.RegionConfig[string, int]{SoftTTL: 10 * time.Millisecond, HardTTL: time.Hour})
	defer stop()

	for _, failure := range []error{errors.New("timeout"), fencecache.Permanent(errors.New("access denied"))} {
		key := failure.Error()
		_, _ = prices.GetOrLoad(context.Background(), key, func(context.Context, string) (int, error) { return 10000, nil })
		time.Sleep(20 * time.Millisecond) // past the soft TTL
		result, err := prices.Fetch(context.Background(), key, func(context.Context, string) (int, error) { return 0, failure })
		fmt.Println(result.Value, result.Outcome, err)
	}
	// Output:
	// 10000 stale_fallback <nil>
	// 0 failed access denied
}

func ExampleKeyText() {
	type key struct {
		Tenant string
		ID     int64
	}
	fmt.Println(fencecache.KeyText(int64(42)))
	fmt.Println(fencecache.KeyText(key{"eu:acme", 42}))
	// Output:
	// 42 <nil>
	// eu\:acme:42 <nil>
}
