package demo

import (
	"context"
	"errors"
	"strconv"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/cacheaside"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

const (
	fencedRegion = "price"
	plainRegion  = "plain"
	// Both plain keys are in one shard, so that a pod needs one connection on a Cluster too.
	plainShard keys.Shard = 0
)

func withFencedPod(ctx context.Context, s *inspect.Session, use func(pod) error) error {
	client, err := fencecache.Open(ctx, s.Config)
	if err != nil {
		return err
	}
	prices, err := fencecache.NewRegion(client, fencedRegion, fencecache.RegionConfig[int64, int64]{SoftTTL: keyTTL, HardTTL: keyTTL})
	if err == nil {
		err = use(prices)
	}
	return errors.Join(err, client.Close())
}

func withPlainPod(ctx context.Context, s *inspect.Session, use func(pod) error) error {
	return s.Visit(ctx, s.Pool.Addr(plainShard), func(redis inspect.Node) error {
		return use(cacheaside.OfIntegers(redis, keyTTL, func(id int64) string { return plainKey(s.Spaces[0], id) }))
	})
}

func plainKey(space *keys.Space, id int64) string {
	return space.Region(plainRegion).Entry(keys.Digest{plainShard, byte(id)})
}

// removeKeys names each key, because the account may lack SCAN. It goes ahead after an interrupt.
func removeKeys(s *inspect.Session) error {
	var ops []*conn.Op
	remove := func(name string, shard keys.Shard) {
		ops = append(ops, &conn.Op{Command: conn.Delete, Keys: []string{name}, Shard: shard})
	}
	region := s.Spaces[0].Region(fencedRegion)
	for _, id := range []int64{racedProduct, popularProduct} {
		digest := region.Digest(strconv.AppendInt(nil, id, 10))
		remove(region.Entry(digest), digest.Shard())
		remove(region.Generation(digest.Shard()), digest.Shard())
		remove(plainKey(s.Spaces[0], id), plainShard)
	}
	remove(keys.Fleet(s.Config.Namespace), keys.FleetShard)
	return s.Do(context.Background(), ops...)
}
