package adapter

import (
	"cmp"
	"context"
	"fmt"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// ClearFloors deletes every entry of a region, revision floors included. It
// scans each primary, so its time grows with the size of the database.
func (b *Backend) ClearFloors(ctx context.Context, region string) error {
	target := RegionTarget(region)
	if err := target.Validate(); err != nil {
		return err
	}
	for _, node := range b.pool.Nodes() {
		for _, space := range b.spaces {
			if err := b.pool.Visit(ctx, node.Addr, func(client rueidis.Client) error {
				return conn.Scan(ctx, client, space.Region(region).EntryPattern(), b.deleteEntries)
			}); err != nil {
				return fmt.Errorf("fencecache: clearing the floors of %s: %w", region, err)
			}
		}
	}
	_, err := b.Invalidate(ctx, target)
	return err
}

func (b *Backend) deleteEntries(names []string) (err error) {
	var ops []*conn.Op
	for _, name := range names {
		if shard, ok := keys.ShardOf(name); ok {
			ops = append(ops, &conn.Op{Command: conn.Delete, Keys: []string{name}, Shard: shard})
		}
	}
	b.pool.Run(ops...)
	for _, op := range ops {
		err = cmp.Or(err, op.Err)
	}
	return err
}
