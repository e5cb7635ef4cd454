package adapter

import (
	"context"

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
	batch := conn.NewBatch(len(found))
	defer batch.Free()
	for i := range found {
		holder := found[i].Lease.Holder
		if found[i].Lease.State != executor.LeaseOurs {
			holder = nonce.New()
		}
		batch.Ops[i] = claim(&found[i], policy, holder)
	}
	for try := 1; len(batch.Unsent()) > 0; try++ {
		_ = s.exchange(context.Background(), found, batch) // only a context can fail it
		for i, op := range batch.Ops {
			f, next := &found[i], conn.Op{}
			unclaimed := f.NeedsLoad() && f.Lease.State == executor.LeaseFree
			lost := op.Err != nil && op.Uncertain && !conn.Refused(op.Err)
			if try < maxClaims && (lost || unclaimed && policy != s.observing) {
				next = claim(f, policy, script.Holder(&op))
			} else if unclaimed {
				f.Lease.State = executor.LeaseWaived
			}
			batch.Ops[i] = next
		}
	}
}

func claim[V any](f *executor.Found[V, Ticket], policy *script.Policy, holder string) conn.Op {
	// The script cannot see that a value has another shape or does not decode.
	var unusable string
	if f.NeedsLoad() {
		unusable = f.Version
	}
	return script.Observe(f.Ticket.names, f.Ticket.shard, policy, holder, unusable)
}

// Renew extends the tickets' leases.
func (s *Store[K, V]) Renew(tickets []Ticket) {
	ops := make([]*conn.Op, len(tickets))
	for i, t := range tickets {
		ops[i] = new(script.Renew(t.names[0], t.shard, t.token, t.entry().Owner, coordination.Term))
	}
	s.backend.pool.Run(ops...)
}

// Release ends the leases that are ours, unless a fill has.
func (s *Store[K, V]) Release(found []executor.Found[V, Ticket]) {
	var ops []*conn.Op
	for i := range found {
		switch t := &found[i].Ticket; {
		case found[i].Lease.State != executor.LeaseOurs || t.replaced:
		case t.detail == Absent && s.backend.draining.Load():
			// Waiters take a released placeholder for a failure, and all load. After a shutdown, one of them should.
			ops = append(ops, new(script.Invalidate(t.names[0], t.shard, envelope.Revision{}, 0)))
		default:
			ops = append(ops, new(script.Release(t.names[0], t.shard, t.token, t.entry().Owner, 0)))
		}
	}
	s.backend.pool.Run(ops...)
}
