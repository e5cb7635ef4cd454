// Command chaos runs the history checker on real servers, and prints the tables of docs/faults.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/fencecache/fencecache/internal/testrig/chaos"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

var (
	seed       = flag.Uint64("seed", 1, "fixes the faults and their victims")
	rounds     = flag.Int("rounds", 5, "how often each fault is injected on each topology, at least")
	reads      = flag.Int64("reads", 100_000_000, "how many reads are checked, at least")
	topologies = flag.String("topologies", "standalone,cluster,sentinel", "a comma-separated list")
	engine     = flag.String("engine", "", "redis7, redis8 or valkey8 (default: each topology gets another, by the seed)")
	faults     = flag.String("faults", "", "a comma-separated list (default: all)")
	subject    = flag.String("subject", string(chaos.Fencecache), "fencecache, or one that must fail: no-fence-wait, no-floors, cache-aside")
	stock      = flag.Bool("stock-sentinel-timers", false, "leave the sentinels polling at their usual pace, not every 250 ms")
	verbose    = flag.Bool("v", false, "print each fault when it is over")
)

var engines = []testserver.Engine{testserver.Redis7, testserver.Redis8, testserver.Valkey8}

func main() {
	chaos.RunPod()
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	names := list(*topologies)
	if len(names) == 0 || flag.NArg() > 0 {
		return errors.New("name at least one topology, and pass only flags; see -help")
	}
	began := time.Now()
	var all chaos.Report
	for i := 0; i < len(names) && err == nil; i++ {
		opts := testserver.Options{
			Topology: testserver.Topology(names[i]), Engine: testserver.Engine(strings.ToLower(*engine)),
			HostNetwork: true, StockSentinelTimers: *stock,
		}
		if opts.Engine == "" {
			opts.Engine = engines[(*seed+uint64(i))%uint64(len(engines))]
		}
		// The last topology makes up for any reads that are missing.
		var target int64
		if i == len(names)-1 {
			target = *reads - all.Total().Reads
		}
		err = check(ctx, opts, target, &all)
	}

	total := all.Total()
	fmt.Printf("\n%s\n%s\nSeed %d: %d reads, %d loads and %d faults in %v.\n", all.FaultTable(), all.WindowTable(),
		*seed, total.Reads, total.Loads, len(all.Episodes), time.Since(began).Round(time.Second))
	return errors.Join(err, all.Err())
}

func check(ctx context.Context, opts testserver.Options, target int64, all *chaos.Report) error {
	servers, err := testserver.Start(ctx, opts)
	if err != nil {
		return err
	}
	fmt.Printf("%s: %s\n", servers, opts.Timers())
	cfg := chaos.Config{
		Seed: *seed, Subject: chaos.Subject(strings.ToLower(*subject)),
		Enough: func(done int, sofar *chaos.Report) bool {
			fmt.Printf("  round %d: %d reads\n", done, sofar.Total().Reads)
			return done >= *rounds && sofar.Total().Reads >= target
		},
	}
	for _, name := range list(*faults) {
		cfg.Faults = append(cfg.Faults, chaos.Fault(name))
	}
	if *verbose {
		cfg.Progress = func(e chaos.Episode) {
			fmt.Printf("  %-18s took %5d ms, resumed after %4d ms\n", e.Fault, e.Took.Milliseconds(), e.Recovery.Milliseconds())
		}
	}
	report, err := chaos.Run(ctx, servers, cfg)
	all.Merge(report)
	return errors.Join(err, servers.Close())
}

func list(text string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " "))
}
