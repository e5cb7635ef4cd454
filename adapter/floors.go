package adapter

import (
	"context"
	"errors"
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
		err := b.pool.Visit(ctx, node.Addr, func(client rueidis.Client) error {
			var errs []error
			for _, space := range b.spaces {
				errs = append(errs, b.deleteMatching(ctx, client, space.Region(region).EntryPattern()))
			}
			return errors.Join(errs...)
		})
		if err != nil {
			return fmt.Errorf("fencecache: clearing the floors of %s: %w", region, err)
		}
	}
	_, err := b.Invalidate(ctx, target)
	return err
}

func (b *Backend) deleteMatching(ctx context.Context, client rueidis.Client, pattern string) error {
	return conn.Scan(ctx, client, pattern, func(names []string) error {
		var ops []*conn.Op
		for _, name := range names {
			if shard, ok := keys.ShardOf(name); ok {
				ops = append(ops, &conn.Op{Command: conn.Delete, Keys: []string{name}, Shard: shard})
			}
		}
		b.pool.Run(ops...)
		for _, op := range ops {
			if op.Err != nil {
				return op.Err
			}
		}
		return nil
	})
}
