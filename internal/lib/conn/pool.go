package conn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// Config is what a Pool needs.
type Config struct {
	Option    rueidis.ClientOption
	Namespace string
	Timeout   time.Duration
	Probe     *Command
	Log       *slog.Logger
	// SteadyRenewal renews the fences whether or not anyone reads.
	SteadyRenewal bool
	// KeepMisconfigured has Open succeed whatever Redis says, for diagnosis. Nodes has the errors.
	KeepMisconfigured bool
}

// Pool is the connections to one Redis deployment.
type Pool struct {
	// Versions and Watchers hear of every push.
	Versions *fence.Versions
	Watchers fence.Watchers

	option    rueidis.ClientOption
	timeout   time.Duration
	probe     *Command
	probeKeys *[keys.Shards]string
	log       *slog.Logger
	group     *tasks.Group

	routes   atomic.Pointer[routes]
	topology atomic.Pointer[Topology]
	cluster  atomic.Bool
	refresh  chan struct{}

	mu        sync.Mutex
	addresses addresses
	nodes     map[string]*node
}

// Open waits for the first attempt to reach each primary. It fails only for
// what waiting will not cure, such as a wrong password.
func Open(ctx context.Context, cfg Config) (*Pool, error) {
	p := &Pool{
		Versions: fence.NewVersions(), option: cfg.Option, timeout: cfg.Timeout, probe: cfg.Probe,
		probeKeys: keys.Probes(cfg.Namespace), log: cfg.Log, group: tasks.NewGroup(),
		refresh: make(chan struct{}, 1), nodes: map[string]*node{},
	}
	p.option.Dialer.Timeout = cmp.Or(p.option.Dialer.Timeout, 3*cfg.Timeout)
	p.option.DisableCache = p.option.DisableCache || p.option.AlwaysRESP2
	p.topology.Store(new(Unknown))
	p.routes.Store(&routes{err: ErrBreakerOpen})

	if err := p.firstContact(ctx); err != nil && (!cfg.KeepMisconfigured || ctx.Err() != nil) {
		p.Close()
		return nil, err
	}
	if cfg.SteadyRenewal {
		p.group.Every(fence.Width/3, p.renewFences)
	}
	return p, nil
}

func (p *Pool) firstContact(ctx context.Context) (refusal error) {
	first := make(chan error, 1)
	p.group.Go(func() { (&discovery{pool: p}).run(first) })
	select {
	case err := <-first:
		if misconfigured(err) {
			return err
		} else if err != nil {
			p.log.Warn("fencecache: Redis is down; reads go to the source until it answers", "error", err)
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, n := range p.allNodes() {
		if connected := n.state.Load().connected; connected != nil && !tasks.Pause(ctx, math.MaxInt64, connected) {
			return ctx.Err()
		}
		if err := n.state.Load().err; misconfigured(err) {
			refusal = err
		}
	}
	return refusal
}

func misconfigured(err error) bool {
	if Refused(err) {
		return !outOfService(err) && !redirected(err) && !strings.Contains(err.Error(), "max number of clients")
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS || errors.Is(err, errWrongURL)
}

// redacted is an error whose text had a password in it: Redis quotes the
// arguments of a command that it does not know.
type redacted struct {
	text  string
	cause error
}

func (e redacted) Error() string { return e.text }
func (e redacted) Unwrap() error { return e.cause }

func (p *Pool) redact(err error) error {
	for _, password := range []string{p.option.Password, p.option.Sentinel.Password} {
		if password != "" && strings.Contains(err.Error(), "'"+password) {
			err = redacted{strings.ReplaceAll(err.Error(), "'"+password, "'***"), err}
		}
	}
	return err
}

// Close fails every op in progress and waits for the pool's goroutines.
func (p *Pool) Close() {
	p.group.Stop(context.Background(), ErrClosed)
	p.routes.Store(&routes{err: ErrClosed})
}

// Changed voids the local copies that depend on a key, and wakes its watchers.
func (p *Pool) Changed(key string) {
	p.Versions.Bump(key)
	p.Watchers.Wake(key)
}

// Topology is the kind of deployment.
func (p *Pool) Topology() Topology { return *p.topology.Load() }

// Up reports whether ops on the shard would be sent.
func (p *Pool) Up(shard keys.Shard) bool {
	n := p.routes.Load().nodes[shard]
	return n != nil && n.current().err == nil
}

// Addr is the address of the shard's primary, if one is known.
func (p *Pool) Addr(shard keys.Shard) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.addresses[shard]
}

// NodeStatus is explained by adapter.NodeStatus.
type NodeStatus struct {
	Addr     string
	Up       bool
	Err      error
	Tracking bool
}

// Nodes lists the primaries by address. While none is known, it lists the configured addresses.
func (p *Pool) Nodes() []NodeStatus {
	var list []NodeStatus
	if err := p.routes.Load().err; err != nil {
		for _, addr := range p.option.InitAddress {
			list = append(list, NodeStatus{Addr: addr, Err: err})
		}
		return list
	}
	for _, n := range p.allNodes() {
		state := n.current()
		up := state.link != nil
		list = append(list, NodeStatus{Addr: n.addr, Up: up, Err: state.err, Tracking: up && state.link.shared.fence.Load() != nil})
	}
	return list
}

func (p *Pool) plainOption() rueidis.ClientOption {
	option := p.option
	option.DisableCache, option.OnInvalidations = true, nil
	option.ReadBufferEachConn, option.WriteBufferEachConn = 16<<10, 16<<10
	return option
}

func (p *Pool) allNodes() []*node {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.nodes), func(a, b *node) int { return cmp.Compare(a.addr, b.addr) })
}

func (p *Pool) healthy() bool {
	return !slices.ContainsFunc(p.allNodes(), func(n *node) bool { return n.current().link == nil })
}

func (p *Pool) refreshSoon() { tasks.Signal(p.refresh) }

func (p *Pool) renewFences() {
	for _, n := range p.allNodes() {
		if l := n.current().link; l != nil && l.shared.fence.Load() != nil {
			l.shared.fence.Load().Renew()
		}
	}
}
