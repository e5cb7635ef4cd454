package main

import (
	"cmp"
	"context"
	"encoding/json"
	"time"
	"unsafe"

	"github.com/go-redis/cache/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/fencecache/fencecache/internal/cacheaside"
)

// These equal fencecache's default hard TTL and near cache.
const (
	peerTTL           = 5 * time.Minute
	defaultLocalBytes = 32 << 20
)

// peerPod reads through get, and loops over it for a batch.
func peerPod[V any](values valueKind[V], get func(i int) (*V, error)) *pod {
	reader := func(check check[V]) op {
		return func(i int) (int64, error) {
			value, err := get(i)
			if err != nil {
				return 0, err
			}
			return check(*value, i)
		}
	}
	p := &pod{read: reader(values.glance), verify: reader(values.inspect)}
	p.readMany = func(lo, hi int) (err error) {
		for i := lo; i < hi && err == nil; i++ {
			_, err = p.read(i)
		}
		return err
	}
	return p
}

func (w workload[K, V]) redisKeys(t *trial) func(int) string {
	return w.keys.redisKeys(t.prefix + ":" + regionName)
}

// peerCodec is for the libraries that bring none. Strings are stored as they are, and no bytes are copied.
func peerCodec[V any](name string) (encode func(*V) (string, error), decode func(string) (*V, error)) {
	if raw, ok := any(func(s string) (*string, error) { return &s, nil }).(func(string) (*V, error)); ok {
		return func(value *V) (string, error) { return *any(value).(*string), nil }, raw
	}
	marshal, unmarshal := json.Marshal, json.Unmarshal
	if name == "msgpack" {
		marshal, unmarshal = msgpack.Marshal, msgpack.Unmarshal
	}
	encode = func(value *V) (string, error) {
		data, err := marshal(value)
		return rueidis.BinaryString(data), err
	}
	decode = func(data string) (*V, error) {
		value := new(V)
		return value, unmarshal(unsafe.Slice(unsafe.StringData(data), len(data)), value)
	}
	return encode, decode
}

func (w workload[K, V]) openAside(t *trial) (*pod, error) {
	opt, err := parseURL(t.url)
	if err != nil {
		return nil, err
	}
	opt.CacheSizeEachConn = int(w.region.NearCacheBytes)
	client, err := rueidisaside.NewClient(rueidisaside.ClientOption{ClientOption: opt})
	if err != nil {
		return nil, err
	}
	encode, decode := peerCodec[V](t.peerCodec)
	typed, key := rueidisaside.NewTypedCacheAsideClient(client, encode, decode), w.redisKeys(t)
	p := peerPod(w.values, func(i int) (*V, error) {
		return typed.Get(background, peerTTL, key(i), func(context.Context, string) (*V, error) {
			return new(w.load(t, i)), nil
		})
	})
	p.invalidate = func(i int) error { return typed.Del(background, key(i)) }
	p.close = client.Close
	return p, nil
}

func (w workload[K, V]) openGoRedis(t *trial, local bool) (*pod, error) {
	opt, err := parseURL(t.url)
	if err != nil {
		return nil, err
	}
	client := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: opt.InitAddress, Username: opt.Username, Password: opt.Password, DB: opt.SelectDB,
		TLSConfig: opt.TLSConfig, MasterName: opt.Sentinel.MasterSet, IsClusterMode: t.server.cluster(),
	})
	options := &cache.Options{Redis: client}
	if local {
		// It is bounded in entries. Its own overhead is not held against it.
		entries := int(cmp.Or(w.region.NearCacheBytes, defaultLocalBytes)) / max(w.values.bytes, products.bytes)
		options.LocalCache = cache.NewTinyLFU(entries, time.Minute)
	}
	c, key := cache.New(options), w.redisKeys(t)
	p := peerPod(w.values, func(i int) (*V, error) {
		value := new(V)
		return value, c.Once(&cache.Item{
			Ctx: background, Key: key(i), Value: value, TTL: peerTTL,
			Do: func(*cache.Item) (any, error) { return w.load(t, i), nil },
		})
	})
	p.invalidate = func(i int) error { return c.Delete(background, key(i)) }
	p.close = func() { _ = client.Close() }
	return p, nil
}

func (w workload[K, V]) openPlain(t *trial) (*pod, error) {
	client, err := dial(t.url)
	if err != nil {
		return nil, err
	}
	encode, decode := peerCodec[V](t.peerCodec)
	c := &cacheaside.Cache[int, *V]{Redis: client, TTL: peerTTL, RedisKey: w.redisKeys(t), Encode: encode, Decode: decode}
	load := func(_ context.Context, i int) (*V, error) { return new(w.load(t, i)), nil } //nolint:unparam // the signature of a loader
	p := peerPod(w.values, func(i int) (*V, error) { return c.GetOrLoad(background, i, load) })
	p.readMany = func(lo, hi int) error {
		values, err := c.GetOrLoadEach(background, span(lo, hi, func(i int) int { return i }), load)
		for i := 0; i < len(values) && err == nil; i++ {
			_, err = w.values.glance(*values[i], lo+i)
		}
		return err
	}
	p.invalidate = func(i int) error { return c.Invalidate(background, i) }
	p.close = client.Close
	return p, nil
}
