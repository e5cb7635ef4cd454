package testserver

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/testrig/poll"
)

type nodeState int

const (
	down nodeState = iota
	running
	frozen
)

// Node is one server process. Its faults are safe for concurrent use, and repeating one does nothing.
type Node struct {
	// Addr is the node's host and port, which a restart keeps.
	Addr string
	// Admin reaches this node alone, with full rights. It follows no redirects and retries nothing.
	Admin rueidis.Client

	port        int
	adminOption rueidis.ClientOption
	// onStart is a command that the node needs after every start.
	onStart []string

	mu      sync.Mutex
	process process
	state   nodeState
}

func (d *Deployment) newNode(port int, proc process, login account) *Node {
	node := &Node{Addr: address(port), port: port, process: proc, adminOption: rueidis.ClientOption{
		InitAddress:       []string{address(port)},
		Username:          login.user,
		Password:          login.password,
		TLSConfig:         d.TLSConfig.Clone(),
		ClientName:        "testserver-admin",
		ForceSingleClient: true,
		PipelineMultiplex: -1,
		DisableCache:      true,
		DisableRetry:      true,
	}}
	d.onClose(func() error {
		if node.Admin != nil {
			node.Admin.Close()
		}
		return nil
	})
	return node
}

// Do sends one command through Admin.
func (n *Node) Do(ctx context.Context, args ...string) rueidis.RedisResult {
	return n.Admin.Do(ctx, n.Admin.B().Arbitrary(args...).Build())
}

// Info returns the fields of one section of INFO.
func (n *Node) Info(ctx context.Context, section string) (map[string]string, error) {
	text, err := n.text(ctx, "INFO", section)
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields, err
}

// Freeze stops the process with SIGSTOP: connections stay open and new ones are accepted, but nothing is answered.
func (n *Node) Freeze(ctx context.Context) error {
	return n.move(ctx, running, frozen, n.process.freeze)
}

// Thaw resumes a frozen node, which then runs the commands that were sent meanwhile.
func (n *Node) Thaw(ctx context.Context) error {
	return n.move(ctx, frozen, running, n.process.thaw)
}

// Kill ends the process with SIGKILL, frozen or not.
func (n *Node) Kill(ctx context.Context) error {
	return errors.Join(n.move(ctx, running, down, n.process.kill), n.move(ctx, frozen, down, n.process.kill))
}

// Start runs a killed node again from its last snapshot, and waits until it answers. Miniredis keeps all its data.
func (n *Node) Start(ctx context.Context) error {
	if err := n.move(ctx, down, running, n.process.start); err != nil {
		return err
	}
	if err := poll.Until(ctx, poll.Patience, n.ping); err != nil {
		return err
	}
	if n.onStart == nil {
		return nil
	}
	return n.exec(ctx, n.onStart...)
}

// Snapshot saves the data that the next Start will load.
func (n *Node) Snapshot(ctx context.Context) error { return n.exec(ctx, "SAVE") }

// LimitMemory sets maxmemory and the policy that applies past it. Zero lifts the limit.
func (n *Node) LimitMemory(ctx context.Context, bytes int, policy string) error {
	return n.exec(ctx, "CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", strconv.Itoa(bytes))
}

// CutOff breaks a replica's link to its primary until Reconnect, so that it misses writes. It still answers, and can
// be promoted: in a Cluster at any time, by sentinels within 10 s.
func (n *Node) CutOff(ctx context.Context) error {
	if err := n.exec(ctx, "CONFIG", "SET", "masterauth", "cut-off"); err != nil {
		return err
	}
	return n.exec(ctx, "CLIENT", "KILL", "TYPE", "master")
}

// Reconnect undoes CutOff. A node that was promoted meanwhile needs it too, before it can be a replica again.
func (n *Node) Reconnect(ctx context.Context) error {
	return n.exec(ctx, "CONFIG", "SET", "masterauth", admin.password)
}

// move applies a change if the node is in the state that the change starts from.
func (n *Node) move(ctx context.Context, from, to nodeState, change func(context.Context) error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.state != from {
		return nil
	}
	if err := change(ctx); err != nil {
		return fmt.Errorf("%s: %w", n.Addr, err)
	}
	n.state = to
	return nil
}

func (n *Node) isRunning() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state == running
}

func (n *Node) ping(ctx context.Context) error {
	if n.Admin == nil {
		// With ForceSingleClient a failed dial still gives a client, which dials again for the PING.
		client, err := rueidis.NewClient(n.adminOption)
		if client == nil {
			return err
		}
		n.Admin = client
	}
	return n.exec(ctx, "PING")
}

// exec is Do for a command whose reply does not matter.
func (n *Node) exec(ctx context.Context, args ...string) error {
	return n.describe(args, n.Do(ctx, args...).Error())
}

// text is Do for a command that replies with a string. It drops the format that rueidis leaves on a verbatim one.
func (n *Node) text(ctx context.Context, args ...string) (string, error) {
	reply, err := n.Do(ctx, args...).ToString()
	return strings.TrimPrefix(reply, "txt:"), n.describe(args, err)
}

func (n *Node) describe(args []string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", n.Addr, strings.Join(args, " "), err)
}
