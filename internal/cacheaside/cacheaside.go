// Package cacheaside is the pattern as it is usually written: GET, on a miss load and SET, and DEL after a write.
// The demo, the history checker and the benchmarks compare fencecache with it. The library does not use it.
package cacheaside

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/rueidis"
)

// Loader reads one key from the source.
type Loader[K comparable, V any] = func(context.Context, K) (V, error)

// Cache has no protection against races or stampedes. Every field is required.
type Cache[K comparable, V any] struct {
	Redis    rueidis.Client
	TTL      time.Duration
	RedisKey func(K) string
	Encode   func(V) (string, error)
	Decode   func(string) (V, error)
}

// OfIntegers is a cache that stores its values as decimal text.
func OfIntegers[K comparable](redis rueidis.Client, ttl time.Duration, redisKey func(K) string) *Cache[K, int64] {
	return &Cache[K, int64]{
		Redis: redis, TTL: ttl, RedisKey: redisKey,
		Encode: func(value int64) (string, error) { return strconv.FormatInt(value, 10), nil },
		Decode: func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) },
	}
}

// GetOrLoad returns the cached value, or else loads and stores it.
func (c *Cache[K, V]) GetOrLoad(ctx context.Context, key K, load Loader[K, V]) (V, error) {
	data, err := c.Redis.Do(ctx, c.Redis.B().Get().Key(c.RedisKey(key)).Build()).ToString()
	return c.decodeOrLoad(ctx, key, data, err, load)
}

// GetOrLoadEach reads with MGET, and then loads the misses one by one. The values are in the order of the keys.
func (c *Cache[K, V]) GetOrLoadEach(ctx context.Context, keys []K, load Loader[K, V]) ([]V, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = c.RedisKey(key)
	}
	replies, err := rueidis.MGet(c.Redis, ctx, names)
	if err != nil {
		return nil, err
	}
	values := make([]V, len(keys))
	for i, key := range keys {
		reply := replies[names[i]]
		data, readErr := reply.ToString()
		if values[i], err = c.decodeOrLoad(ctx, key, data, readErr, load); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (c *Cache[K, V]) decodeOrLoad(ctx context.Context, key K, data string, readErr error, load Loader[K, V]) (value V, err error) {
	if readErr == nil {
		return c.Decode(data)
	}
	if !rueidis.IsRedisNil(readErr) {
		return value, readErr
	}
	if value, err = load(ctx, key); err != nil {
		return value, err
	}
	if data, err = c.Encode(value); err != nil {
		return value, err
	}
	return value, c.Redis.Do(ctx, c.Redis.B().Set().Key(c.RedisKey(key)).Value(data).Px(c.TTL).Build()).Error()
}

// Invalidate sends one DEL for each key, since on a Cluster they may be in different slots.
func (c *Cache[K, V]) Invalidate(ctx context.Context, keys ...K) error {
	for _, key := range keys {
		if err := c.Redis.Do(ctx, c.Redis.B().Del().Key(c.RedisKey(key)).Build()).Error(); err != nil {
			return err
		}
	}
	return nil
}
