package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fencecache/fencecache/internal/lib/tasks"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
	"github.com/fencecache/fencecache/internal/testrig/testserver/proxy"
)

const (
	resumeTimeout = 30 * time.Second
	// calm lets the pods make local copies again, for the next fault to threaten.
	calm = 200 * time.Millisecond
)

// Config describes a run on one deployment.
type Config struct {
	// Seed fixes the faults, their order and victims, and the keys that pods choose. It cannot fix the timing.
	Seed    uint64
	Subject Subject
	// Faults are the kinds to inject where the topology allows. The default is all.
	Faults []Fault
	// Each round injects every kind once. The run ends after the first round
	// for which Enough, given the report so far, returns true.
	Enough func(rounds int, sofar *Report) bool
	// Progress, if set, is told of each fault when it is over.
	Progress func(Episode)
}

// run is the driver's state.
type run struct {
	Config
	servers  *testserver.Deployment
	memory   *sharedMemory
	pods     []*process
	random   *rand.Rand
	entries  []string
	episodes []Episode
	overlaps []overlap
}

// Run checks a subject on a new deployment without TLS. The error is for a
// run that could not be completed; [Report.Err] is the verdict on what was checked.
func Run(ctx context.Context, servers *testserver.Deployment, cfg Config) (report *Report, err error) {
	plan, err := cfg.plan(servers.Options.Topology)
	if err != nil {
		return &Report{}, err
	}
	file, err := newMemoryFile()
	if err != nil {
		return &Report{}, err
	}
	defer file.Close()
	m, unmap, err := mapMemory(file)
	if err != nil {
		return &Report{}, err
	}
	r := &run{Config: cfg, servers: servers, memory: m, random: rand.New(rand.NewPCG(cfg.Seed, 0)), entries: entryKeys()}
	defer func() {
		for _, p := range r.pods {
			err = errors.Join(err, p.stop())
			p.network.Close()
		}
		report = r.report()
		err = errors.Join(err, unmap())
	}()

	for i := range podCount {
		network, err := proxy.Start(servers.Addrs())
		if err != nil {
			return nil, err
		}
		spec := podSpec{Index: i, Seed: r.random.Uint64(), Subject: cfg.Subject, URL: servers.URL, Routes: network.Routes}
		r.pods = append(r.pods, &process{spec: spec, memory: file, network: network})
		if err := r.pods[i].start(); err != nil {
			return nil, err
		}
	}
	return nil, r.injectAll(ctx, plan)
}

func (c Config) plan(topology testserver.Topology) ([]kind, error) {
	if !slices.Contains([]Subject{Fencecache, NoFenceWait, NoFloors, CacheAside}, c.Subject) {
		return nil, fmt.Errorf("unknown subject %q", c.Subject)
	}
	for _, name := range c.Faults {
		if kindIndex(name) < 0 {
			return nil, fmt.Errorf("unknown fault %q", name)
		}
	}
	plan := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		return !k.fits(topology) || c.Faults != nil && !slices.Contains(c.Faults, k.name)
	})
	if len(plan) == 0 {
		return nil, fmt.Errorf("none of the faults %v can happen on topology %s", c.Faults, topology)
	}
	return plan, nil
}

func kindIndex(name Fault) int {
	return slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })
}

func (r *run) injectAll(ctx context.Context, plan []kind) error {
	if _, err := r.awaitCaching(ctx); err != nil {
		return err
	}
	for round := 1; ; round++ {
		for _, i := range r.random.Perm(len(plan)) {
			if err := r.inject(ctx, plan[i]); err != nil {
				return r.servers.Explain(ctx, fmt.Errorf("%s in round %d: %w", plan[i].name, round, err))
			}
		}
		if r.Enough(round, r.report()) {
			return nil
		}
	}
}

func (r *run) inject(ctx context.Context, k kind) error {
	in, err := r.chooseVictims(ctx)
	if err != nil {
		return err
	}
	in.ended = now()
	e := Episode{Fault: k.name, Topology: r.servers.Options.Topology, began: in.ended, before: r.memory.counts()}
	defer func() { r.episodes = append(r.episodes, e) }()

	if k.lossy {
		r.memory.era.Add(1)
	}
	if err := errors.Join(k.inject(in, ctx), r.servers.WaitHealthy(ctx)); err != nil {
		return err
	}
	resumed, err := r.awaitCaching(ctx)
	if err != nil {
		return err
	}
	if k.lossy {
		r.memory.era.Add(1)
	}
	tasks.Sleep(ctx, calm)
	e.Recovery, e.Overlap, e.Took = max(resumed-in.ended, 0), in.overlap, now()-e.began
	if r.Progress != nil {
		r.Progress(e)
	}
	return ctx.Err()
}

// awaitCaching waits until every pod is caching, and returns when the last one resumed.
func (r *run) awaitCaching(ctx context.Context) (resumed instant, err error) {
	asked := now()
	err = poll.Until(ctx, resumeTimeout, func(context.Context) error {
		for i := range r.memory.pods {
			state := &r.memory.pods[i]
			if instant(state.cached.Load()) < asked {
				return fmt.Errorf("pod %d has not resumed caching after %v", i, resumeTimeout)
			}
			resumed = max(resumed, instant(state.uncached.Load()))
		}
		return nil
	})
	return resumed, err
}
