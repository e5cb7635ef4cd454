package chaos

import (
	"context"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache"
)

// cacheAside is the usual pattern: GET, on a miss load and SET, and DEL after a write.
type cacheAside struct {
	pod   *pod
	redis rueidis.Client
}

func openCacheAside(p *pod) (cache, error) {
	option, err := rueidis.ParseURL(p.URL)
	if err != nil {
		return nil, err
	}
	p.Routes.Apply(&option)
	client, err := rueidis.NewClient(option)
	return &cacheAside{pod: p, redis: client}, err
}

func (c *cacheAside) get(ctx context.Context, key int, _ bool) (answer, error) {
	name := strconv.Itoa(key)
	version, err := c.redis.Do(ctx, c.redis.B().Get().Key(name).Build()).AsInt64()
	if rueidis.IsRedisNil(err) {
		var loaded []int64
		if loaded, err = c.pod.load(key); err == nil {
			version = loaded[0]
			err = c.redis.Do(ctx, c.redis.B().Set().Key(name).Value(strconv.FormatInt(version, 10)).Build()).Error()
		}
	}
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
	for _, key := range w.keys {
		if err := c.redis.Do(ctx, c.redis.B().Del().Key(strconv.Itoa(key)).Build()).Error(); err != nil {
			return err
		}
	}
	return nil
}
