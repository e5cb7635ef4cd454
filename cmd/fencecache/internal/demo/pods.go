package demo

import (
	"context"
	"errors"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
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
	return s.Visit(ctx, s.Pool.Addr(plainShard), func(redis inspect.Node) error { return use(plainPod{redis, s.Spaces[0]}) })
}

// plainPod is cache-aside as it is usually written.
type plainPod struct {
	redis inspect.Node
	space *keys.Space
}

func plainKey(space *keys.Space, id int64) string {
	return space.Region(plainRegion).Entry(keys.Digest{plainShard, byte(id)})
}

func (p plainPod) GetOrLoad(ctx context.Context, id int64, load loader) (int64, error) {
	key := plainKey(p.space, id)
	price, err := p.redis.Send(ctx, "GET", key).AsInt64()
	if !rueidis.IsRedisNil(err) {
		return price, err
	}
	if price, err = load(ctx, id); err != nil {
		return 0, err
	}
	return price, p.redis.Do(ctx, p.redis.B().Set().Key(key).Value(strconv.FormatInt(price, 10)).Px(keyTTL).Build()).Error()
}

func (p plainPod) Invalidate(ctx context.Context, ids ...int64) error {
	command := []string{"DEL"}
	for _, id := range ids {
		command = append(command, plainKey(p.space, id))
	}
	return p.redis.Send(ctx, command...).Error()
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
