package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/nonce"
	"github.com/fencecache/fencecache/internal/lib/script"
)

// scratchTTL is how long the doctor's keys last if it cannot remove them.
const scratchTTL = time.Minute

var errWrongReply = errors.New("it gave the wrong reply")

// shardOn finds a shard that lives at an address.
func (d *doctor) shardOn(addr string) (keys.Shard, bool) {
	for shard := range keys.Shards {
		if d.Pool.Addr(keys.Shard(shard)) == addr {
			return keys.Shard(shard), true
		}
	}
	return 0, false
}

func (d *doctor) scripts(ctx context.Context, n node) Finding {
	shard, served := d.shardOn(n.Addr)
	if !served {
		return unchecked(errors.New("the node serves no shard"))
	}
	switch err := d.exercise(ctx, shard); {
	case err == nil:
		return ok("the scripts claim, store and invalidate a trial entry")
	case strings.Contains(err.Error(), "OOM"):
		return found(Fail, "Raise maxmemory, or let Redis evict; see the eviction finding.", "Redis is full and refuses fills: %s", inspect.Explain(err))
	default:
		return found(Fail, "Cure the acl finding, if there is one. Otherwise check that the server takes writes and runs Lua with EVAL.", "%s", inspect.Explain(err))
	}
}

// exercise takes one entry through its whole life.
func (d *doctor) exercise(ctx context.Context, shard keys.Shard) error {
	region := keys.NewSpace(d.Config.Namespace, nil, cmp.Or(d.Config.KeyVersion, 1)).Region(d.scratch)
	names := []string{region.Entry(keys.Digest{shard}), region.Generation(shard)}
	// A list of its own, so that the doctor is never taken for a pod.
	fleet := script.Fleet(keys.Prefix(d.Config.Namespace)+d.scratch, "doctor", scratchTTL)
	defer d.Pool.Run(
		&conn.Op{Command: conn.Delete, Keys: names[:1], Shard: shard},
		&conn.Op{Command: conn.Delete, Keys: names[1:], Shard: shard},
		&conn.Op{Command: conn.Delete, Keys: fleet.Keys, Shard: fleet.Shard})

	owner, policy := nonce.New(), script.NewPolicy(scratchTTL, scratchTTL, scratchTTL, false)
	observe := script.Observe(names, shard, policy, owner, "")
	var seen envelope.Envelope
	err := d.Do(ctx, &observe)
	if err == nil {
		raw, _ := observe.Text(0)
		err = seen.Parse(raw)
	}
	if err != nil {
		return fmt.Errorf("observe.lua failed: %w", err)
	}

	expiry := observe.Now + scratchTTL.Milliseconds()
	fill := envelope.Envelope{Revision: envelope.Revision{N: 1, Set: true}, Generation: seen.Generation, Soft: expiry, Hard: expiry, Kind: envelope.Value}
	newer := script.Write{Revision: envelope.Revision{N: 2, Set: true}, Nonce: nonce.New(), Soft: scratchTTL, Hard: scratchTTL, Floor: scratchTTL}
	for _, step := range []struct {
		name string
		op   conn.Op
		want int64
	}{
		{"renew", script.Renew(names[0], shard, seen.Token, owner, scratchTTL), 1},
		{"release", script.Release(names[0], shard, seen.Token, owner, 0), 1},
		{"record", script.Record(names, shard, seen.Token, fill.Revision, string(fill.AppendHead(nil)), expiry), int64(script.Stored)},
		{"set_if_newer", script.SetIfNewer(names, shard, newer), 1},
		{"invalidate", script.Invalidate(names[0], shard, envelope.Revision{}, scratchTTL), 1},
	} {
		if err = d.Do(ctx, &step.op); err == nil && step.op.Number() != step.want {
			err = errWrongReply
		}
		if err != nil {
			return fmt.Errorf("%s.lua failed: %w", step.name, err)
		}
	}
	if d.Pool.Addr(fleet.Shard) != d.Pool.Addr(shard) {
		return nil // another node's turn
	}
	if err := d.Do(ctx, &fleet); err != nil {
		return fmt.Errorf("fleet.lua failed: %w", err)
	}
	if listed, _ := fleet.Text(0); listed == "" {
		return fmt.Errorf("fleet.lua failed: %w", errWrongReply)
	}
	return nil
}
