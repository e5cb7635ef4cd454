package conn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/fencecache/fencecache/internal/lib/tasks"
)

const (
	// How often the topology is read: of a healthy Cluster; with Sentinel or while a node is
	// down; and at most. Shorter times find a new primary sooner, and cost more commands.
	clusterRefresh, quickRefresh, minRefreshGap = time.Second, 200 * time.Millisecond, 20 * time.Millisecond

	// Several servers are asked and the highest epoch wins, because one that
	// was cut off still describes the past.
	informants = 3
)

// discovery keeps the routes up to date. It runs on one goroutine.
type discovery struct {
	pool    *Pool
	learned []string           // addresses besides the configured ones
	sockets map[string]*socket // the informants that answered last time
}

// answer is one server's view of the topology.
type answer struct {
	topology  Topology
	epoch     int64
	addresses *addresses
	peers     []string
}

func (d *discovery) run(first chan<- error) {
	defer func() {
		for _, s := range d.sockets {
			s.close()
		}
	}()
	p, ctx := d.pool, d.pool.group.Context()
	err := d.refresh()
	first <- err
	for p.Topology() != Standalone {
		interval := quickRefresh
		if err == nil && p.Topology() == Cluster && p.healthy() {
			interval = clusterRefresh
		}
		if !tasks.Sleep(ctx, minRefreshGap) || !tasks.Pause(ctx, interval-minRefreshGap, p.refresh) {
			return
		}
		err = d.refresh()
	}
}

func (d *discovery) refresh() error {
	p := d.pool
	addrs := d.choose()
	answers, errs, sockets := make([]answer, len(addrs)), make([]error, len(addrs)), make([]*socket, len(addrs))
	var asked sync.WaitGroup
	for i, addr := range addrs {
		asked.Go(func() { sockets[i], answers[i], errs[i] = d.ask(addr) })
	}
	asked.Wait()

	d.sockets = map[string]*socket{}
	var best *answer
	for i, addr := range addrs {
		if errs[i] != nil {
			continue
		}
		d.sockets[addr] = sockets[i]
		if best == nil || answers[i].epoch > best.epoch {
			best = &answers[i]
		}
	}
	if best == nil {
		err := p.redact(errors.Join(errs...))
		if old := p.routes.Load(); old.err != nil && p.group.Context().Err() == nil {
			p.routes.CompareAndSwap(old, &routes{err: fmt.Errorf("%w: %w", ErrBreakerOpen, err)})
		}
		return err
	}
	d.learned = best.peers
	p.cluster.Store(best.topology == Cluster)
	p.adopt(best.addresses)
	p.topology.Store(&best.topology)
	return nil
}

// choose keeps the informants that work, and fills up with others at random.
func (d *discovery) choose() []string {
	chosen := slices.Sorted(maps.Keys(d.sockets))
	others := slices.Concat(d.pool.option.InitAddress, d.learned)
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	for _, addr := range others {
		if len(chosen) < informants && !slices.Contains(chosen, addr) {
			chosen = append(chosen, addr)
		}
	}
	return chosen
}

func (d *discovery) ask(addr string) (s *socket, a answer, err error) {
	p := d.pool
	option := p.plainOption()
	sentinel := option.Sentinel
	if sentinel.MasterSet != "" {
		option.Username, option.Password, option.SelectDB = sentinel.Username, sentinel.Password, 0
		option.TLSConfig = cmp.Or(sentinel.TLSConfig, option.TLSConfig)
		option.ClientName = cmp.Or(sentinel.ClientName, option.ClientName)
		option.ClientNoEvict, option.ClientNoTouch = false, false
	}
	if s = d.sockets[addr]; s == nil {
		if s, err = dialSocket(p.group.Context(), addr, option); err != nil {
			return nil, a, fmt.Errorf("%s: %w", addr, err)
		}
	}
	switch {
	case sentinel.MasterSet != "":
		a, err = p.askSentinel(s, sentinel.MasterSet)
	case p.Topology() == Cluster:
		a, err = p.askCluster(s, addr)
	default:
		a, err = p.askUnknown(s, addr)
	}
	if err != nil {
		s.close()
		return nil, a, fmt.Errorf("%s: %w", addr, err)
	}
	return s, a, nil
}
