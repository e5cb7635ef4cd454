package conn

import (
	"errors"
	"strconv"

	"github.com/redis/rueidis"
)

// Bounds on one command, so that Redis is never held up for long and Lua's
// stack can unpack the keys.
const (
	maxMergedOps  = 256
	maxMergedKeys = 1024
)

var errUnexpectedReply = errors.New("unexpected reply from Redis")

// merged is ops that travel as one command.
type merged struct {
	ops  []*Op
	keys int
	at   int // the command's place in the pipeline
}

type mergeKey struct {
	command *Command
	shared  *[]string
	waiter  *waiter
	width   int
	shard   uint8
	track   bool
}

// merge groups ops by command, and on a Cluster by slot too.
func merge(ops []*Op, bySlot bool, groups []merged) []merged {
	if len(ops) == 1 {
		return append(groups, merged{ops: ops, keys: len(ops[0].Keys)})
	}
	open := map[mergeKey]int{}
	last, lastKey := -1, mergeKey{}
	for i, op := range ops {
		key := mergeKey{command: op.Command, shared: op.Shared, track: op.Track}
		if op.Command != Get {
			key.width = len(op.Keys)
		}
		if op.Command == Delete { // its reply is a total, which must be one caller's
			key.waiter = op.waiter
		}
		if bySlot {
			key.shard = op.Shard
		}
		g, found := last, key == lastKey
		if !found {
			g, found = open[key]
		}
		if op.route.unmerged || !found || len(groups[g].ops) == maxMergedOps || groups[g].keys+len(op.Keys) > maxMergedKeys {
			groups = append(groups, merged{ops: ops[i : i+1 : i+1], keys: len(op.Keys)})
			if !op.route.unmerged {
				last, lastKey = len(groups)-1, key
				open[key] = last
			}
			continue
		}
		groups[g].ops = append(groups[g].ops, op)
		groups[g].keys += len(op.Keys)
		last, lastKey = g, key
	}
	return groups
}

// appendTo adds the group's command to a pipeline, with the script's source if load is set.
func (g *merged) appendTo(pipeline []rueidis.Completed, c *lane, stamp *Stamp, load bool) []rueidis.Completed {
	first := g.ops[0]
	if first.route.asking {
		pipeline = append(pipeline, c.command("ASKING"))
	}
	if first.Track && stamp.Fence != nil {
		pipeline = append(pipeline, c.command("CLIENT", "CACHING", "YES"))
	}
	head := [3]string{first.Command.name}
	words := 1
	if first.Command.source != "" {
		head, words = first.Command.eval(load, g.keys), len(head)
	}
	command := c.client.B().Arbitrary(head[:words]...)
	for _, op := range g.ops {
		command = command.Args(op.Keys...)
	}
	if first.Command.source != "" {
		command = command.Args(stamp.Primary)
		if first.Shared != nil {
			command = command.Args(*first.Shared...)
		}
		for _, op := range g.ops {
			command = command.Args(op.Args...)
		}
	}
	g.at = len(pipeline)
	return append(pipeline, command.Build())
}

func (c *Command) eval(load bool, keys int) [3]string {
	if load {
		return [3]string{"EVAL", c.source, strconv.Itoa(keys)}
	}
	return [3]string{"EVALSHA", c.sha, strconv.Itoa(keys)}
}

// split hands each op its part of the command's reply.
func (g *merged) split(results []rueidis.RedisResult, stamp *Stamp) error {
	first := g.ops[0]
	command := first.Command
	if first.Track && stamp.Fence != nil {
		// Had CLIENT CACHING failed, no push would follow.
		if err := results[g.at-1].Error(); err != nil {
			return err
		}
	}
	reply, err := results[g.at].ToMessage()
	if err != nil {
		return err
	}
	if command == Delete {
		for _, op := range g.ops {
			op.Reply = []rueidis.RedisMessage{reply}
		}
		return nil
	}

	messages, err := reply.ToArray()
	want := len(g.ops)
	if command == Get {
		want = g.keys
	} else if command.Timed {
		want++
	}
	if err != nil || len(messages) != want {
		return errUnexpectedReply
	}
	var now int64
	if command.Timed {
		now, _ = messages[want-1].AsInt64()
	}
	for _, op := range g.ops {
		n := 1
		if command == Get {
			n = len(op.Keys)
		}
		op.Reply, messages, op.Now = messages[:n], messages[n:], now
	}
	return nil
}

// size is about the number of bytes that the op sends.
func (op *Op) size() (bytes int) {
	for _, arg := range op.Args {
		bytes += len(arg)
	}
	return bytes
}
