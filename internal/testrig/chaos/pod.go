package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/testrig/testserver/proxy"
)

const (
	podVariable = "FENCECACHE_CHAOS_POD"
	// memoryDescriptor is the first of exec.Cmd.ExtraFiles.
	memoryDescriptor = 3

	canaryKeys     = 16
	canaryInterval = 20 * time.Millisecond
)

// podSpec is what the driver tells a pod.
type podSpec struct {
	Index   int
	Seed    uint64
	Subject Subject
	URL     string
	Routes  proxy.Routes
}

// pod is one process of the fleet.
type pod struct {
	podSpec
	memory *sharedMemory
	state  *podState
	cache  cache
}

// RunPod returns at once unless this process was started as a pod. A pod works
// until its standard input is closed, and then exits.
func RunPod() {
	spec := os.Getenv(podVariable)
	if spec == "" {
		return
	}
	if err := runPod(spec); err != nil {
		fmt.Fprintln(os.Stderr, "pod:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runPod(spec string) (err error) {
	p := &pod{}
	if err := json.Unmarshal([]byte(spec), &p.podSpec); err != nil {
		return err
	}
	if p.memory, _, err = mapMemory(os.NewFile(memoryDescriptor, "shared memory")); err != nil {
		return err
	}
	p.state = &p.memory.pods[p.Index]

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client, err := openClient(ctx, p.podSpec)
	if err != nil {
		return err
	}
	defer client.Close()
	if p.cache, err = p.openCache(client); err != nil {
		return err
	}
	canaries, err := fencecache.NewRegion(client, fmt.Sprint("canary", p.Index),
		fencecache.RegionConfig[int, int]{SoftTTL: time.Hour, DisableNearCache: true, DisableLease: true})
	if err != nil {
		return err
	}

	var workers sync.WaitGroup
	workers.Go(func() { p.watchCanaries(ctx, client, canaries) })
	seeds := rand.New(rand.NewPCG(p.Seed, 0))
	random := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), 0)) }
	for i := range readersPerPod {
		r := &reader{pod: p, checker: checker{memory: p.memory, pod: p.Index}, random: random()}
		if i == 0 {
			workers.Go(func() { r.chase(ctx) })
		} else {
			workers.Go(func() { r.run(ctx) })
		}
	}
	for i := range writersPerPod {
		own := random()
		workers.Go(func() { p.keepWriting(ctx, own, i == 0) })
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	stop()
	workers.Wait()
	return err
}

// watchCanaries reports whether the pod is caching: keys that nobody writes,
// spread over all primaries, come from Redis, and no invalidation is pending.
func (p *pod) watchCanaries(ctx context.Context, client *fencecache.Client, canaries *fencecache.Region[int, int]) {
	keys := rand.Perm(canaryKeys)
	for tasks.Sleep(ctx, canaryInterval) {
		began := now()
		var loaded atomic.Bool
		_, err := canaries.GetOrLoadMany(ctx, keys, func(_ context.Context, missing []int) (map[int]int, error) {
			loaded.Store(true)
			values := map[int]int{}
			for _, key := range missing {
				values[key] = key
			}
			return values, nil
		})
		if err == nil && !loaded.Load() && client.Stats().PendingInvalidations == 0 {
			p.state.cached.Store(int64(began))
		} else {
			p.state.uncached.Store(int64(now()))
		}
	}
}
