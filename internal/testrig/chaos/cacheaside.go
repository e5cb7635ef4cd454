package chaos

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/cacheaside"
)

// cacheAside is plain GET, SET and DEL as a cache.
type cacheAside struct {
	pod   *pod
	plain *cacheaside.Cache[int, int64]
}

func openCacheAside(p *pod) (cache, error) {
	option, err := rueidis.ParseURL(p.URL)
	if err != nil {
		return nil, err
	}
	p.Routes.Apply(&option)
	client, err := rueidis.NewClient(option)
	// No TTL ends an old value before the checker has seen it.
	return &cacheAside{pod: p, plain: cacheaside.OfIntegers(client, 24*time.Hour, strconv.Itoa)}, err
}

func (c *cacheAside) get(ctx context.Context, key int, _ bool) (answer, error) {
	version, err := c.plain.GetOrLoad(ctx, key, func(context.Context, int) (int64, error) {
		versions, err := c.pod.load(key)
		return versions[0], err
	})
	// It knows nothing of floors, and is not held to them.
	return answer{key: key, version: version, absent: absent(key, version), outcome: fencecache.OutcomeBypassed}, err
}

func (c *cacheAside) getMany(ctx context.Context, keys []int) (_ map[int]answer, err error) {
	answers := map[int]answer{}
	for _, key := range keys {
		if answers[key], err = c.get(ctx, key, false); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (c *cacheAside) announce(ctx context.Context, w write) error {
	return c.plain.Invalidate(ctx, w.keys...)
}
