// Package inspect reads a namespace for an operator. It writes nothing, and
// unlike a client it is never listed as a reading pod.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/script"
)

// Session is the connections to a namespace's Redis.
type Session struct {
	Pool   *conn.Pool
	Config fencecache.Config
	// Option is the URL as it was read.
	Option rueidis.ClientOption
	// Spaces are the config's identities, its own first; none without a secret.
	Spaces []*keys.Space
}

// Open takes a checked config with no field left to a default, though it may
// lack a secret. It succeeds whatever state Redis is in; see Reachable.
func Open(ctx context.Context, cfg fencecache.Config) (*Session, error) {
	option, err := conn.ParseURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	if cfg.Rueidis != nil {
		cfg.Rueidis(&option)
	}
	s := &Session{Config: cfg, Option: option}
	if cfg.Secret != nil {
		s.Spaces = append(s.Spaces, keys.NewSpace(cfg.Namespace, cfg.Secret, cfg.KeyVersion))
	}
	if also := cfg.AlsoInvalidate; also != nil {
		s.Spaces = append(s.Spaces, keys.NewSpace(cfg.Namespace, also.Secret, also.KeyVersion))
	}
	s.Pool, err = conn.Open(ctx, conn.Config{
		Option: option, Namespace: cfg.Namespace, Timeout: cfg.CommandTimeout,
		Probe: script.Probe, Log: cfg.Logger, KeepMisconfigured: true,
	})
	return s, err
}

// Close disconnects.
func (s *Session) Close() { s.Pool.Close() }

// Reachable fails unless at least one primary is in service.
func (s *Session) Reachable() error {
	nodes := s.Pool.Nodes()
	if slices.ContainsFunc(nodes, func(n conn.NodeStatus) bool { return n.Up }) {
		return nil
	}
	if len(nodes) == 0 || nodes[0].Err == nil {
		return conn.ErrBreakerOpen
	}
	return nodes[0].Err
}

// Do carries out the ops and returns the first failure.
func (s *Session) Do(ctx context.Context, ops ...*conn.Op) error {
	if err := s.Pool.Do(ctx, ops); err != nil {
		return err
	}
	for _, op := range ops {
		if op.Err != nil {
			return op.Err
		}
	}
	return nil
}

// Visit is Pool.Visit with the command timeout on each exchange.
func (s *Session) Visit(ctx context.Context, addr string, fn func(Node) error) error {
	return s.Pool.Visit(ctx, addr, func(client rueidis.Client) error { return fn(Node{client, s.Config.CommandTimeout}) })
}

// Node is a connection to one server.
type Node struct {
	rueidis.Client
	timeout time.Duration
}

// Do sends a command.
func (n Node) Do(ctx context.Context, command rueidis.Completed) rueidis.RedisResult {
	return n.DoMulti(ctx, command)[0]
}

// DoMulti sends a pipeline.
func (n Node) DoMulti(ctx context.Context, commands ...rueidis.Completed) []rueidis.RedisResult {
	ctx, cancel := context.WithTimeout(ctx, n.timeout)
	defer cancel()
	return n.Client.DoMulti(ctx, commands...)
}

// Send sends a command given as words.
func (n Node) Send(ctx context.Context, words ...string) rueidis.RedisResult {
	return n.Do(ctx, n.B().Arbitrary(words...).Build())
}

// Denied reports whether Redis refused for want of an ACL grant.
func Denied(err error) bool {
	reply, ok := errors.AsType[*rueidis.RedisError](err)
	return ok && strings.HasPrefix(reply.Error(), "NOPERM")
}

// Unknown reports whether the server lacks a command, or has had it renamed.
func Unknown(err error) bool {
	return conn.Refused(err) && (strings.Contains(err.Error(), "unknown command") || strings.Contains(err.Error(), "unknown subcommand"))
}

// Explain is the text of a failure without the breaker's "is down", which would misname a refused login.
func Explain(err error) string {
	return strings.ReplaceAll(strings.ReplaceAll(err.Error(), conn.ErrBreakerOpen.Error()+": ", ""), "\n", "; ")
}

// Fleet returns the fingerprints of the identities under which pods are
// reading. It does without the fleet script, which tidies the list as it reads.
func (s *Session) Fleet(ctx context.Context) (fingerprints []string, err error) {
	clock := &conn.Op{Command: conn.Confirm, Shard: keys.FleetShard}
	if err := s.Do(ctx, clock); err != nil {
		return nil, err
	}
	err = s.Visit(ctx, s.Pool.Addr(keys.FleetShard), func(n Node) error {
		listed, err := n.Send(ctx, "HGETALL", keys.Fleet(s.Config.Namespace)).AsStrMap()
		for fingerprint, text := range listed {
			if expiry, _ := strconv.ParseInt(text, 10, 64); expiry > clock.Now {
				fingerprints = append(fingerprints, fingerprint)
			}
		}
		return err
	})
	slices.Sort(fingerprints)
	return fingerprints, err
}

// HoldsRegion reports whether any shard of the region has a generation, under
// any of the session's key versions. Without one, no entry of it is valid.
func (s *Session) HoldsRegion(ctx context.Context, region string) (bool, error) {
	var ops []*conn.Op
	for _, space := range s.Spaces {
		for shard, name := range space.Region(region).Generations() {
			ops = append(ops, &conn.Op{Command: conn.Get, Keys: []string{name}, Shard: keys.Shard(shard)})
		}
	}
	if err := s.Do(ctx, ops...); err != nil {
		return false, fmt.Errorf("reading the generations of %s: %w", region, err)
	}
	return slices.ContainsFunc(ops, func(op *conn.Op) bool { _, found := op.Text(0); return found }), nil
}
