// Package script assembles the Lua scripts and builds their calls. Each
// script's header in lua/ says what its keys, arguments and replies mean.
package script

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// Script is one script as it is sent to Redis.
type Script struct {
	// Name is its file's name in lua/, without the extension.
	Name string
	// SHA1 is what EVALSHA and the slow log show.
	SHA1 string
	// Source includes the shared helpers.
	Source string
}

// Set is all the scripts.
type Set struct {
	All []Script

	Probe *conn.Command

	observe, record, invalidate, setIfNewer, renew, release, fleet *conn.Command
}

type definition struct {
	command **conn.Command
	name    string
	helpers string
	traits  conn.Traits
}

func (s *Set) definitions() []definition {
	return []definition{
		{&s.observe, "observe", "clock envelope generation", conn.Traits{Reads: true, Timed: true}},
		{&s.record, "record", "clock envelope generation", conn.Traits{}},
		{&s.invalidate, "invalidate", "clock envelope erase", conn.Traits{OneKey: true}},
		{&s.setIfNewer, "set_if_newer", "clock envelope generation erase", conn.Traits{Reads: true}},
		{&s.renew, "renew", "clock", conn.Traits{OneKey: true}},
		{&s.release, "release", "clock envelope", conn.Traits{OneKey: true}},
		{&s.fleet, "fleet", "clock", conn.Traits{OneKey: true}},
		{&s.Probe, "probe", "", conn.Traits{}},
	}
}

// Load reads the scripts from a tree with the directory lua.
func Load(files fs.FS) (*Set, error) {
	var all []Script
	for _, def := range new(Set).definitions() {
		var paths []string
		for helper := range strings.FieldsSeq(def.helpers) {
			paths = append(paths, "lib/"+helper)
		}
		var source []byte
		for _, path := range append(paths, def.name) {
			part, err := fs.ReadFile(files, "lua/"+path+".lua")
			if err != nil {
				return nil, fmt.Errorf("script %s: %w", def.name, err)
			}
			source = append(source, part...)
		}
		all = append(all, Script{Name: def.name, Source: string(source)})
	}
	return FromList(all), nil
}

// FromList takes the All of another set.
func FromList(all []Script) *Set {
	s := &Set{All: slices.Clone(all)}
	for i, def := range s.definitions() {
		*def.command = conn.NewScript(all[i].Source, def.traits)
		s.All[i].SHA1 = (*def.command).SHA()
	}
	return s
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// Policy is how a region observes its entries.
type Policy struct{ args []string }

// NewPolicy takes how long an observation must last, the hard TTL, and the term of a lease or zero.
func NewPolicy(hold, ttl, lease time.Duration, reloadBroken bool) *Policy {
	reload := "0"
	if reloadBroken {
		reload = "1"
	}
	return &Policy{args: []string{millis(hold), millis(max(hold, ttl)), millis(lease), reload}}
}

// Observe replies with the entry.
func (s *Set) Observe(names []string, shard keys.Shard, policy *Policy, attempt, unusable string) conn.Op {
	return conn.Op{Command: s.observe, Keys: names, Shard: shard, Shared: &policy.args, Args: []string{attempt, unusable}}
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
func (s *Set) Record(names []string, shard keys.Shard, token string, revision envelope.Revision, sealed string, expiry envelope.Millis) conn.Op {
	return conn.Op{
		Command: s.record, Keys: names, Shard: shard,
		Args: []string{token, revision.String(), sealed, strconv.FormatInt(expiry, 10)},
	}
}

// Invalidate replies with 1 if something was stored.
func (s *Set) Invalidate(key string, shard keys.Shard, floor envelope.Revision, floorTTL time.Duration) conn.Op {
	return conn.Op{Command: s.invalidate, Keys: []string{key}, Shard: shard, Args: []string{floor.String(), millis(floorTTL)}}
}

// Write is a value for SetIfNewer.
type Write struct {
	Revision          envelope.Revision
	Nonce, Body       string
	Soft, Hard, Floor time.Duration
}

// SetIfNewer replies with 1 if the value is stored.
func (s *Set) SetIfNewer(names []string, shard keys.Shard, w Write) conn.Op {
	return conn.Op{
		Command: s.setIfNewer, Keys: names, Shard: shard,
		Args: []string{w.Revision.String(), w.Nonce, millis(w.Soft), millis(w.Hard), millis(w.Floor), w.Body},
	}
}

// Renew replies with 1 if the lease was extended.
func (s *Set) Renew(key string, shard keys.Shard, token, owner string, term time.Duration) conn.Op {
	return conn.Op{Command: s.renew, Keys: []string{key}, Shard: shard, Args: []string{token + owner + ",", millis(term)}}
}

// Release replies with 1 if the lease was still the owner's.
func (s *Set) Release(key string, shard keys.Shard, owner string) conn.Op {
	return conn.Op{Command: s.release, Keys: []string{key}, Shard: shard, Args: []string{owner}}
}

// Fleet replies with the fingerprints in use, separated by spaces.
func (s *Set) Fleet(namespace, fingerprint string, term time.Duration) conn.Op {
	return conn.Op{Command: s.fleet, Keys: []string{keys.Fleet(namespace)}, Shard: keys.FleetShard, Args: []string{fingerprint, millis(term)}}
}
