package conn

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	resp "github.com/alicebob/miniredis/v2/server"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// refusals returns a function that makes error replies, which only a connection can build.
func refusals(t *testing.T) func(text string) error {
	t.Helper()
	server := miniredis.RunT(t)
	server.Server().SetPreHook(func(peer *resp.Peer, command string, args ...string) bool {
		if command == "ECHO" {
			peer.WriteError(args[0])
		}
		return command == "ECHO"
	})
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr()}, DisableCache: true, ForceSingleClient: true})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return func(text string) error {
		return client.Do(t.Context(), client.B().Echo().Message(text).Build()).Error()
	}
}

func TestAnOpIsResentOnlyByAnotherRoute(t *testing.T) {
	const timeout = 200 * time.Millisecond
	reply, lost := refusals(t), errors.New("connection reset")
	reconnect := func(p *Pool) { p.nodes["old:1"].state.Store(connecting()) }
	failOver := func(p *Pool) { p.route(everywhere("new:1")) }
	for name, c := range map[string]struct {
		command  *Command
		err      error
		unmerged bool
		age      time.Duration
		before   func(*Pool)

		resent bool
		waited time.Duration
		owner  string
	}{
		"a refusal":                        {command: Get, err: reply("OOM full")},
		"a quick loss":                     {command: Get, err: lost, before: reconnect, resent: true},
		"a slow loss":                      {command: Get, err: lost, before: reconnect, age: timeout / 2},
		"a slow loss, to a failover":       {command: Get, err: lost, before: failOver, age: timeout / 2, resent: true, owner: "new:1"},
		"a timeout, to a failover":         {command: Get, err: ErrTimeout, before: failOver, age: timeout, owner: "new:1"},
		"a redirect, however late":         {command: Get, err: reply("MOVED 1 new:1"), age: 2 * timeout, resent: true, owner: "new:1"},
		"a redirect to a node that's down": {command: Delete, err: reply("MOVED 1 down:1"), owner: "down:1"},
		"an outdated redirect":             {command: Get, err: reply("MOVED 1 down:1"), before: failOver, resent: true, owner: "new:1"},
		"merged keys in a migration":       {command: Delete, err: reply("TRYAGAIN later"), resent: true},
		"one key in a migration":           {command: Delete, err: reply("ASK 1 new:1"), unmerged: true, resent: true},
		"a read in a migration":            {command: Get, err: reply("ASK 1 new:1")},
		"a demotion with no successor":     {command: Delete, err: reply("READONLY replica"), waited: timeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			// The addresses are only names: nothing dials them.
			p := &Pool{timeout: timeout, group: tasks.NewGroup(), nodes: map[string]*node{}, probeKeys: new([keys.Shards]string)}
			p.cluster.Store(true)
			for _, addr := range []string{"old:1", "new:1", "down:1"} {
				p.nodes[addr] = &node{pool: p, addr: addr}
				p.nodes[addr].state.Store(&nodeState{link: &link{ctx: context.Background(), shared: &lane{}}})
			}
			p.nodes["down:1"].state.Store(&nodeState{err: ErrBreakerOpen})
			p.route(everywhere("old:1"))
			old := p.nodes["old:1"]
			op := &Op{Command: c.command, Err: c.err, route: route{node: old, link: old.current().link, unmerged: c.unmerged}}
			if c.before != nil {
				c.before(p)
			}
			started := time.Now()
			require.Equal(t, c.resent, p.reroute(op, mono.Now().Add(-c.age)), name)
			require.Equal(t, c.waited, time.Since(started), "%s, on the fake clock", name)
			require.Equal(t, cmp.Or(c.owner, "old:1"), p.Addr(op.Shard), name)
		})
	}
}
