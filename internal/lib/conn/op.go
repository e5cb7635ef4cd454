// Package conn carries commands to Redis: it finds the primaries, keeps two
// rueidis connections to each, merges concurrent commands and bounds their time.
//
// It routes by itself because the fence must know which connection, and which
// primary, gave each reply, and rueidis hides both when it follows redirects
// and reconnects.
package conn

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/fence"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/mono"
)

// Failures that are not replies from Redis.
var (
	ErrTimeout     = errors.New("no reply from Redis within the command timeout")
	ErrBreakerOpen = errors.New("the Redis node is down")
	ErrClosed      = errors.New("fencecache: the client is closed")
)

// Traits say how a command may be carried.
type Traits struct {
	// Reads marks a reply that is trusted as the primary's state. It is given
	// out only if the node was confirmed as the primary within the fence.
	Reads bool
	// OneKey marks ops that name one key, and so can follow a migrating slot.
	OneKey bool
	// Timed marks a script whose last reply is the server's time in ms.
	Timed bool
}

// Command is something that Redis can do for many ops at once. Every command
// is safe to send twice.
type Command struct {
	Traits
	name   string
	source string
	sha    string
}

// The commands that are not scripts.
var (
	// Get replies with one message per key.
	Get = &Command{name: "MGET", Traits: Traits{Reads: true}}
	// Delete replies with the number of keys that it and its caller's other ops removed.
	Delete = &Command{name: "DEL", Traits: Traits{OneKey: true}}
	// Confirm renews the fence of the shard's node, and has no reply.
	Confirm = &Command{Traits: Traits{Reads: true}}
)

// NewScript makes a command of Lua source. The script gets the ops' keys
// joined, equally many of each; then the primary's id, the shared arguments
// and the ops' own. It replies with one message per op.
func NewScript(source, sha string, traits Traits) *Command {
	return &Command{Traits: traits, source: source, sha: sha}
}

// Op is one use of a command, on the keys of one shard.
type Op struct {
	Command *Command
	Keys    []string
	Args    []string
	// Shared are arguments that are sent once for all the ops that point to them.
	Shared *[]string
	Shard  keys.Shard
	// Track asks for a push when one of the keys of a Get changes.
	Track bool

	// Uncertain is set once a failed attempt may have been applied.
	Uncertain bool

	route route // of the last attempt, until that has failed

	Reply []rueidis.RedisMessage
	Err   error
	// Stamp is set with Reply.
	Stamp *Stamp
	// Now is the server's time in ms: exact for a Timed script, else never too early.
	Now int64

	waiter *waiter
}

// Stamp says where and when a reply came from.
type Stamp struct {
	// Sent is no later than the request left.
	Sent mono.Time
	// Fence covers the tracked reads; it is nil where the server has no tracking.
	Fence *fence.Fence
	*View
}

// View is what the last probe of a connection showed.
type View struct {
	// Primary is the server's replication id.
	Primary string
	// Confirmed is when the probe was sent.
	Confirmed mono.Time
	received  mono.Time
	micros    int64
}

// Latest is an upper bound of the server's time at t, in ms.
func (v *View) Latest(t mono.Time) int64 {
	return (v.micros + t.Sub(v.Confirmed).Microseconds()) / 1000
}

// Earliest is a lower bound of the server's time at t, in ms.
func (v *View) Earliest(t mono.Time) int64 {
	return (v.micros + t.Sub(v.received).Microseconds()) / 1000
}

// Local turns a server time in ms into a local one that is no later.
func (op *Op) Local(ms int64) mono.Time {
	const longest = 100 * 365 * 24 * time.Hour
	ahead := min(max(ms-op.Now-1, 0), longest.Milliseconds())
	return op.Stamp.Sent.Add(time.Duration(ahead) * time.Millisecond)
}

// Text is the i-th message of the reply, and whether it is a string.
func (op *Op) Text(i int) (string, bool) {
	text, err := op.Reply[i].ToString()
	return text, err == nil
}

// Number is the reply as an integer.
func (op *Op) Number() int64 {
	n, _ := op.Reply[0].AsInt64()
	return n
}

// Refused reports whether Redis itself answered with an error.
func Refused(err error) bool { return code(err) != "" }

// code is the first word of an error reply.
func code(err error) string {
	reply, ok := errors.AsType[*rueidis.RedisError](err)
	if !ok {
		return ""
	}
	first, _, _ := strings.Cut(reply.Error(), " ")
	return first
}

func redirected(err error) bool {
	c := code(err)
	return c == "MOVED" || c == "ASK" || c == "TRYAGAIN"
}

// outOfService reports a reply that says that the node serves no key at present.
func outOfService(err error) bool {
	return slices.Contains([]string{"READONLY", "LOADING", "BUSY", "CLUSTERDOWN", "MASTERDOWN"}, code(err))
}

// fail gives the ops an error. Sent says whether they may have left this process.
func fail(ops []*Op, err error, sent bool) {
	// Redis refuses a command before it runs, but a script may fail midway.
	applied := sent && (!Refused(err) || strings.Contains(err.Error(), "script:"))
	for _, op := range ops {
		op.Err, op.Reply = err, nil
		op.Uncertain = op.Uncertain || applied
	}
}

// Batch is a block of ops. Most have one op, and their memory is reused.
type Batch struct {
	Ops []Op

	one    [1]Op
	unsent [1]*Op
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns n ops with no command.
func NewBatch(n int) *Batch {
	b := batches.Get().(*Batch)
	if b.Ops = b.one[:]; n != 1 {
		b.Ops = make([]Op, n)
	}
	return b
}

// Unsent points to the ops that have a command and no error yet.
func (b *Batch) Unsent() []*Op {
	ops := slices.Grow(b.unsent[:0], len(b.Ops))
	for i := range b.Ops {
		if op := &b.Ops[i]; op.Command != nil && op.Err == nil {
			ops = append(ops, op)
		}
	}
	return ops
}

// Free gives the batch's memory back. It must not follow a Do that failed.
func (b *Batch) Free() {
	*b = Batch{}
	batches.Put(b)
}
