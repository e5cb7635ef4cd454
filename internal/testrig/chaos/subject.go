package chaos

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/codec"
)

// Subject is the cache under test.
type Subject string

// The subjects. All but the first are known to be wrong, and show that the checker can fail.
const (
	Fencecache  Subject = "fencecache"
	NoFenceWait Subject = "no-fence-wait" // invalidations under fencecache.WithoutFenceWait
	NoFloors    Subject = "no-floors"     // Invalidate where a floor is called for
	CacheAside  Subject = "cache-aside"   // GET, SET and DEL
)

const (
	namespace = "test:chaos"
	tagCount  = 12
)

// cache is a subject, as the workload drives it. An absence is an answer, not an error.
type cache interface {
	// get fills in the tier and the outcome only if detailed is set.
	get(ctx context.Context, key int, detailed bool) (answer, error)
	// getMany takes current keys.
	getMany(ctx context.Context, keys []int) (map[int]answer, error)
	announce(ctx context.Context, w write) error
}

// answer is what a read returned.
type answer struct {
	key     int
	version int64
	absent  bool
	tier    fencecache.Tier
	outcome fencecache.Outcome
}

// shape is a value type. Pods differ in it, as they do during a deploy.
type shape[V any] interface {
	of(key int, version int64) V
	answer() answer
}

type flatValue struct {
	Key     int
	Version int64
}

func (flatValue) of(key int, version int64) flatValue { return flatValue{key, version} }
func (v flatValue) answer() answer                    { return answer{key: v.Key, version: v.Version} }

// swappedValue has the same field names with each other's meaning, so decoding one shape as the other shows.
type swappedValue struct {
	Key     int64
	Version int
	Labels  []string
}

func (swappedValue) of(key int, version int64) swappedValue {
	return swappedValue{Key: version, Version: key, Labels: []string{"copied on every hit"}}
}
func (v swappedValue) answer() answer { return answer{key: v.Version, version: v.Key} }

func regionName(key int) string {
	if lagging(key) {
		return "lagging"
	}
	return "current"
}

func tagOf(key int) string { return strconv.Itoa(key % tagCount) }

func openClient(ctx context.Context, spec podSpec) (*fencecache.Client, error) {
	own, other := identities[identityOf(spec.Index)], identities[1-identityOf(spec.Index)]
	return fencecache.Open(ctx, fencecache.Config{
		URL: spec.URL, Namespace: namespace, Secret: own.Secret, KeyVersion: own.KeyVersion, AlsoInvalidate: &other,
		Rueidis: spec.Routes.Apply, Logger: slog.New(slog.DiscardHandler),
	})
}

func (p *pod) openCache(client *fencecache.Client) (cache, error) {
	switch {
	case p.Subject == CacheAside:
		return openCacheAside(p)
	case p.Index == reshapedPod:
		asJSON, err := codec.JSON[swappedValue]()
		if err != nil {
			return nil, err
		}
		return openRegions(p, client, fencecache.RegionConfig[int, swappedValue]{Codec: asJSON})
	}
	return openRegions(p, client, fencecache.RegionConfig[int, flatValue]{BackgroundRefresh: p.Index == refreshingPod})
}

// regions is the library as a cache.
type regions[V shape[V]] struct {
	pod              *pod
	current, lagging *fencecache.Region[int, V]
	loadOne          func(context.Context, int) (V, error)
}

func openRegions[V shape[V]](p *pod, client *fencecache.Client, cfg fencecache.RegionConfig[int, V]) (cache, error) {
	r := &regions[V]{pod: p}
	r.loadOne = r.load
	cfg.SoftTTL, cfg.HardTTL, cfg.NegativeTTL = 700*time.Millisecond, 20*time.Second, 2*time.Second
	cfg.Revision = func(v V) int64 { return v.answer().version }
	var errLagging, errCurrent error
	r.lagging, errLagging = fencecache.NewRegion(client, regionName(currentKeys), cfg)
	cfg.Tags = func(key int) []string { return []string{tagOf(key)} }
	r.current, errCurrent = fencecache.NewRegion(client, regionName(0), cfg)
	return r, errors.Join(errLagging, errCurrent)
}

func (r *regions[V]) of(key int) *fencecache.Region[int, V] {
	if lagging(key) {
		return r.lagging
	}
	return r.current
}

func (r *regions[V]) loadMany(_ context.Context, keys []int) (map[int]V, error) {
	versions, err := r.pod.load(keys...)
	found := map[int]V{}
	for i, key := range keys {
		if !absent(key, versions[i]) {
			found[key] = (*new(V)).of(key, versions[i])
		}
	}
	return found, err
}

func (r *regions[V]) load(ctx context.Context, key int) (V, error) {
	found, err := r.loadMany(ctx, []int{key})
	value, ok := found[key]
	if !ok && err == nil {
		err = fencecache.ErrNotFound
	}
	return value, err
}

func (r *regions[V]) get(ctx context.Context, key int, detailed bool) (a answer, err error) {
	var result fencecache.Result[V]
	if detailed {
		result, err = r.of(key).Fetch(ctx, key, r.loadOne)
	} else {
		result.Value, err = r.of(key).GetOrLoad(ctx, key, r.loadOne)
	}
	a = result.Value.answer()
	a.tier, a.outcome = result.Tier, result.Outcome
	if a.absent = errors.Is(err, fencecache.ErrNotFound); a.absent {
		err = nil
	}
	return a, err
}

func (r *regions[V]) getMany(ctx context.Context, keys []int) (map[int]answer, error) {
	found, err := r.current.GetOrLoadMany(ctx, keys, r.loadMany)
	answers := make(map[int]answer, len(keys))
	for _, key := range keys {
		if value, ok := found[key]; ok {
			answers[key] = value.answer()
		} else if err == nil {
			answers[key] = answer{absent: true}
		}
	}
	return answers, err
}

func (r *regions[V]) announce(ctx context.Context, w write) error {
	key, version := w.keys[0], w.versions[0]
	if r.pod.Subject == NoFenceWait {
		ctx = fencecache.WithoutFenceWait(ctx)
	}
	if r.pod.Subject == NoFloors && w.how.setsFloor() {
		w.how = byKey
	}
	switch region := r.of(key); w.how {
	case byTag:
		return region.InvalidateTag(ctx, tagOf(key))
	case byRegion:
		return region.InvalidateRegion(ctx)
	case byFloor:
		return region.InvalidateBefore(ctx, key, version)
	case byValue:
		_, err := region.SetIfNewer(ctx, key, (*new(V)).of(key, version))
		return err
	default:
		return region.Invalidate(ctx, w.keys...)
	}
}
