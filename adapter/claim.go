package adapter

import (
	"context"
	"log/slog"

	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/nonce"
	"github.com/fencecache/fencecache/internal/lib/script"
)

// maxClaims bounds the tries of a claim whose reply was lost, or whose entry
// proved unusable only once it had come back. After that the key is loaded without a lease.
const maxClaims = 3

// Claim is a lookup that leaves a placeholder where nothing valid is stored, so that a
// fill has something to be checked against. It takes the lease in the same step.
//
// A lease is a field of the entry. So an invalidation voids it, a fill ends it,
// and every change of it is a push to those who wait.
func (s *Store[K, V]) Claim(found []executor.Found[V, Ticket]) { s.observe(found, s.claiming) }

func (s *Store[K, V]) observe(found []executor.Found[V, Ticket], policy *script.Policy) {
	ops := make([]conn.Op, len(found))
	for i := range found {
		holder := found[i].Lease.Holder
		if found[i].Lease.State != executor.LeaseOurs {
			holder = nonce.New()
		}
		ops[i] = claim(&found[i], policy, holder)
	}
	for try, again := 1, true; again; try++ {
		_ = s.exchange(context.Background(), found, ops) // only a context can fail it
		again = false
		for i := range ops {
			f, op := &found[i], &ops[i]
			if op.Command == nil {
				continue
			}
			unclaimed := f.NeedsLoad() && f.Lease.State == executor.LeaseFree
			switch {
			case try < maxClaims && (op.Err != nil && op.Uncertain || unclaimed && policy != s.observing) && op.Command != conn.Get:
				*op, again = claim(f, policy, script.Holder(op)), true
				continue
			case conn.Refused(op.Err) && op.Command != conn.Get:
				// A full server refuses a claim, but a plain read still shows values and floors.
				s.log.Entry("fencecache: Redis refused a claim; the key goes to the source", f.ID, slog.Any("error", op.Err))
				*op, again = get(&f.Ticket, false), true
				continue
			case op.Command == conn.Get && f.NeedsLoad():
				s.unavailable(f, nil)
			case unclaimed:
				f.Lease.State = executor.LeaseWaived
			}
			*op = conn.Op{}
		}
	}
}

func claim[V any](f *executor.Found[V, Ticket], policy *script.Policy, holder string) conn.Op {
	// The script cannot see that a value has another shape or does not decode.
	var unusable string
	if f.NeedsLoad() && f.Ticket.entry.Kind < envelope.Placeholder {
		unusable = f.Version
	}
	return script.Observe(f.Ticket.names, f.Ticket.shard, policy, holder, unusable)
}

// Renew extends the tickets' leases.
func (s *Store[K, V]) Renew(tickets []Ticket) {
	ops := make([]conn.Op, len(tickets))
	for i, t := range tickets {
		ops[i] = script.Renew(t.names[0], t.shard, t.entry.Token, t.entry.Owner, coordination.Term)
	}
	s.backend.pool.Run(conn.Unsent(ops)...)
}

// Release ends the tickets' leases, unless a fill has.
func (s *Store[K, V]) Release(tickets []Ticket) {
	var ops []*conn.Op
	for i := range tickets {
		if t := &tickets[i]; !t.replaced {
			ops = append(ops, new(script.Release(t.names[0], t.shard, t.entry.Token, t.entry.Owner, 0)))
		}
	}
	s.backend.pool.Run(ops...)
}
