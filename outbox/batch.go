package outbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// A tag or a region is a Redis key in every shard. This many of them take about
// as long as a full batch of keys, which keeps a batch far from ClaimTimeout.
const wideTargetsPerBatch = 4 * DefaultBatchSize / keys.Shards

// fate is what became of a row in one batch.
type fate uint8

const (
	applied    fate = iota // Redis confirmed it
	deferred               // Redis did not
	mismatched             // Redis did, but some pods use another secret or key version
	bad                    // no retry can help
	fates
)

func (f fate) String() string {
	return [fates]string{"applied", "deferred", "identity_mismatch", "bad"}[f]
}

// claim is a row that this relay has locked.
type claim struct {
	id      int64
	target  fencecache.Target
	fate    fate
	problem string
}

type batch struct {
	claims  []claim
	targets []fencecache.Target // of the claims that are not bad, once each
	more    bool                // rows may be left
	err     error               // of the invalidation

	seen map[fencecache.Target]bool
	wide int
}

// add takes a row, unless the batch has no room for it.
func (b *batch) add(id int64, version int16, r row) {
	target, err := r.target()
	if version < 1 {
		err = fmt.Errorf("there is no format %d", version)
	}
	if err != nil {
		b.claims = append(b.claims, claim{id: id, fate: bad, problem: err.Error()})
		return
	}
	if !b.seen[target] {
		if r.Kind != kindKey {
			if b.wide++; b.wide > wideTargetsPerBatch {
				b.more = true
				return
			}
		}
		b.seen[target] = true
		b.targets = append(b.targets, target)
	}
	b.claims = append(b.claims, claim{id: id, target: target})
}

func (b *batch) mismatched() bool { return errors.Is(b.err, fencecache.ErrIdentityMismatch) }

// invalidate decides each claim's fate. The whole batch shares one fence wait.
func (b *batch) invalidate(ctx context.Context, client *fencecache.Client) {
	if b.err = client.Invalidate(ctx, b.targets...); b.err == nil {
		return
	}
	unconfirmed, outcome := b.seen, deferred
	if b.mismatched() {
		outcome = mismatched
	} else if partial, ok := errors.AsType[*fencecache.UnconfirmedError](b.err); ok {
		unconfirmed = make(map[fencecache.Target]bool, len(partial.Targets))
		for _, target := range partial.Targets {
			unconfirmed[target] = true
		}
	}
	problem := b.err.Error()
	for i := range b.claims {
		if c := &b.claims[i]; c.fate != bad && unconfirmed[c.target] {
			c.fate, c.problem = outcome, problem
		}
	}
}
