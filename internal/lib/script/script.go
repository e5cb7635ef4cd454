// Package script builds the calls of the Lua scripts. Each script's header in
// lua/ says what its keys, arguments and replies mean.
package script

import (
	"slices"
	"strconv"
	"time"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/lua"
)

var (
	// Probe confirms a primary.
	Probe = command("probe", conn.Traits{})

	observe    = command("observe", conn.Traits{Reads: true, Timed: true})
	record     = command("record", conn.Traits{})
	invalidate = command("invalidate", conn.Traits{OneKey: true})
	setIfNewer = command("set_if_newer", conn.Traits{Reads: true})
	renew      = command("renew", conn.Traits{OneKey: true})
	release    = command("release", conn.Traits{OneKey: true})
	fleet      = command("fleet", conn.Traits{OneKey: true})
)

func command(name string, traits conn.Traits) *conn.Command {
	all := lua.Scripts()
	s := all[slices.IndexFunc(all, func(s lua.Script) bool { return s.Name == name })]
	return conn.NewScript(s.Source, s.SHA1, traits)
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// Policy is how a region observes its entries. Ops with the same one are merged.
type Policy = []string

// NewPolicy takes how long a placeholder must last, the hard TTL, and the term of a lease or zero.
func NewPolicy(hold, ttl, lease time.Duration, reloadBroken bool) *Policy {
	reload := "0"
	if reloadBroken {
		reload = "1"
	}
	return &Policy{millis(hold), millis(max(hold, ttl)), millis(lease), reload}
}

// Observe replies with the entry.
func Observe(names []string, shard keys.Shard, policy *Policy, attempt, unusable string) conn.Op {
	return conn.Op{Command: observe, Keys: names, Shard: shard, Shared: policy, Args: []string{attempt, unusable}}
}

// Holder is the attempt of an Observe, which holds the lease if it got it.
func Holder(observe *conn.Op) string { return observe.Args[0] }

// CurrentGenerations is Envelope.Current for a read of an entry's key and then its generations' keys.
func CurrentGenerations(entry *envelope.Envelope, read *conn.Op) int {
	return entry.Current(read.Stamp.Primary, len(read.Keys)-1, func(i int) string {
		stored, _ := read.Text(i + 1)
		return stored
	})
}

// Recorded is the reply to Record.
type Recorded int64

// The replies to Record, as numbered in record.lua.
const (
	Stored Recorded = iota
	Invalidated
	Superseded
	BelowFloor
	NewerSchema
)

// Record replies with a Recorded.
func Record(names []string, shard keys.Shard, token string, revision envelope.Revision, sealed string, expiry envelope.Millis) conn.Op {
	return conn.Op{
		Command: record, Keys: names, Shard: shard,
		Args: []string{token, revision.String(), sealed, strconv.FormatInt(expiry, 10)},
	}
}

// Invalidate replies with 1 if something was stored.
func Invalidate(key string, shard keys.Shard, floor envelope.Revision, floorTTL time.Duration) conn.Op {
	return conn.Op{Command: invalidate, Keys: []string{key}, Shard: shard, Args: []string{floor.String(), millis(floorTTL)}}
}

// Write is a value for SetIfNewer.
type Write struct {
	Revision          envelope.Revision
	Nonce, Body       string
	Soft, Hard, Floor time.Duration
}

// SetIfNewer replies with 1 if the value is stored.
func SetIfNewer(names []string, shard keys.Shard, w Write) conn.Op {
	return conn.Op{
		Command: setIfNewer, Keys: names, Shard: shard,
		Args: []string{w.Revision.String(), w.Nonce, millis(w.Soft), millis(w.Hard), millis(w.Floor), w.Body},
	}
}

// Renew replies with 1 if the lease was extended.
func Renew(key string, shard keys.Shard, token, owner string, term time.Duration) conn.Op {
	return conn.Op{Command: renew, Keys: []string{key}, Shard: shard, Args: []string{token + owner + ",", millis(term)}}
}

// PauseOwner owns the lease that Release leaves for a pause.
const PauseOwner = "-"

// Release replies with 1 if the lease was still the owner's.
func Release(key string, shard keys.Shard, token, owner string, pause time.Duration) conn.Op {
	return conn.Op{Command: release, Keys: []string{key}, Shard: shard, Args: []string{token + owner + ",", millis(pause)}}
}

// Fleet replies with the fingerprints in use, separated by spaces.
func Fleet(namespace, fingerprint string, term time.Duration) conn.Op {
	return conn.Op{Command: fleet, Keys: []string{keys.Fleet(namespace)}, Shard: keys.FleetShard, Args: []string{fingerprint, millis(term)}}
}
