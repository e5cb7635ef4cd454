package testserver

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/testrig/poll"
)

// Slot returns the Cluster slot of a key.
func Slot(key string) int {
	command := rueidis.Completed{}.SetSlot(key)
	return int(command.Slot())
}

// Migration is a slot on its way between two primaries. It stays half moved until Finish.
type Migration struct {
	From, To *Node

	deployment *Deployment
	slot       int
}

// MoveSlot migrates a whole slot to another primary.
func (d *Deployment) MoveSlot(ctx context.Context, slot int, to *Node) error {
	migration, err := d.BeginMigration(ctx, slot, to)
	if err != nil {
		return err
	}
	return migration.Finish(ctx)
}

// BeginMigration marks a slot as migrating to another primary, and moves no key.
func (d *Deployment) BeginMigration(ctx context.Context, slot int, to *Node) (*Migration, error) {
	from, err := d.ownerOf(ctx, slot)
	if err != nil {
		return nil, err
	}
	if from == to {
		return nil, fmt.Errorf("%s already owns slot %d", to.Addr, slot)
	}
	m := &Migration{From: from, To: to, deployment: d, slot: slot}
	if err := m.setSlot(ctx, to, "IMPORTING", from); err != nil {
		return nil, err
	}
	if err := m.setSlot(ctx, from, "MIGRATING", to); err != nil {
		return nil, err
	}
	return m, nil
}

// Move moves the given keys of the slot, where they exist.
func (m *Migration) Move(ctx context.Context, keys ...string) error {
	return m.From.exec(ctx, slices.Concat([]string{
		"MIGRATE", loopback, strconv.Itoa(m.To.port), "", "0", "5000", "AUTH2", admin.user, admin.password, "KEYS",
	}, keys)...)
}

// MoveSome moves up to n keys of the server's choice, and says how many it found.
func (m *Migration) MoveSome(ctx context.Context, n int) (int, error) {
	command := []string{"CLUSTER", "GETKEYSINSLOT", strconv.Itoa(m.slot), strconv.Itoa(n)}
	keys, err := m.From.Do(ctx, command...).AsStrSlice()
	if err != nil || len(keys) == 0 {
		return 0, m.From.describe(command, err)
	}
	return len(keys), m.Move(ctx, keys...)
}

// Finish moves the remaining keys, hands the slot over, and waits until every running node knows.
func (m *Migration) Finish(ctx context.Context) error {
	for {
		moved, err := m.MoveSome(ctx, 1000)
		if err != nil {
			return err
		}
		if moved == 0 {
			break
		}
	}
	// The target goes first: the other way round, the two would redirect clients to each other.
	for _, node := range []*Node{m.To, m.From} {
		if err := m.setSlot(ctx, node, "NODE", m.To); err != nil {
			return err
		}
	}
	return poll.Until(ctx, poll.Patience, func(ctx context.Context) error {
		_, err := m.deployment.agreedShards(ctx)
		return err
	})
}

func (m *Migration) setSlot(ctx context.Context, node *Node, state string, peer *Node) error {
	id, err := peer.text(ctx, "CLUSTER", "MYID")
	if err != nil {
		return err
	}
	return node.exec(ctx, "CLUSTER", "SETSLOT", strconv.Itoa(m.slot), state, id)
}
