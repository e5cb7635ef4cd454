package main

import (
	"context"

	"github.com/fencecache/fencecache"
)

type library string

const (
	ours         library = "fencecache"
	aside        library = "rueidisaside"
	goRedis      library = "go-redis-cache"
	goRedisLocal library = "go-redis-cache-local"
	// plain is bare GET, SET and DEL. It shows the floor, and is not a peer.
	plain library = "rueidis"
)

var (
	libraries = []library{ours, aside, goRedis, goRedisLocal, plain}
	peers     = []library{aside, goRedis, goRedisLocal}
)

// background is the context of every cache call. Children of one shared
// cancellable context would contend for its lock, as those of real requests do not.
var background = context.Background()

const regionName = "product"

// A workload is the keys and values that all libraries get, and fencecache's settings.
type workload[K comparable, V any] struct {
	keys   keyKind[K]
	values valueKind[V]
	// region's NearCacheBytes, if set, bounds the peers' local caches too.
	region fencecache.RegionConfig[K, V]
	// fetch reads through Fetch instead of GetOrLoad.
	fetch         bool
	metrics       bool
	steadyRenewal bool
}

func byID[V any](values valueKind[V]) workload[int64, V] {
	return workload[int64, V]{keys: integerKeys, values: values}
}

// A pod is one client of some library. Its reads check the values that they get.
type pod struct {
	// read glances at the value, and verify inspects it.
	read, verify op
	// readMany reads the keys from lo up to hi in the library's best way.
	readMany   func(lo, hi int) error
	invalidate func(i int) error
	close      func()

	// Only fencecache has these.
	localHits        func() float64
	invalidateMany   func(lo, hi int) error
	invalidateTag    func(tag string) error
	invalidateRegion func() error
}

func (w workload[K, V]) open(t *trial, lib library) (*pod, error) {
	switch lib {
	case ours:
		return w.openOurs(t)
	case aside:
		return w.openAside(t)
	case plain:
		return w.openPlain(t)
	default:
		return w.openGoRedis(t, lib == goRedisLocal)
	}
}

// batches is an op that reads batch number i of the keys.
func (p *pod) batches(size, keys int) op {
	return func(i int) (int64, error) { return 0, p.readMany(i*size, min((i+1)*size, keys)) }
}

// fill reads keys 0 to n-1 once.
func (p *pod) fill(n int) error {
	const callers = 32
	size := min(n/callers+1, 100)
	return once(callers, 0, (n+size-1)/size, p.batches(size, n)).err
}

// heat reads keys 0 to n-1 often enough for any library to keep a local copy.
func (p *pod) heat(n int) error { return once(32, 0, n, thrice(p.read)).err }

func thrice(read op) op {
	return func(i int) (version int64, err error) {
		for n := 0; n < 3 && err == nil; n++ {
			version, err = read(i)
		}
		return version, err
	}
}
