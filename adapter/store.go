package adapter

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/keytext"
	"github.com/fencecache/fencecache/internal/lib/model"
	"github.com/fencecache/fencecache/internal/lib/near"
	"github.com/fencecache/fencecache/internal/lib/payload"
	"github.com/fencecache/fencecache/internal/lib/script"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
	"github.com/fencecache/fencecache/internal/lib/values"
)

// StoreConfig is filled in by fencecache.NewRegion, whose RegionConfig explains the fields.
type StoreConfig[K comparable, V any] struct {
	Name                          string
	SoftTTL, HardTTL, NegativeTTL time.Duration
	Jitter                        float64
	Revision                      func(V) int64
	SourceLag                     time.Duration
	Tags                          func(K) []string

	Codec                        codec.Codec[V]
	ReadOnly                     bool
	CompressAbove, MaxValueBytes int
	ReloadBroken                 bool

	// NearCacheBytes is zero for no near cache.
	NearCacheBytes    int64
	ServeDuringOutage time.Duration

	// Hold is the longest that a load can take from its lookup, and Lease the term of a lease.
	Hold, Lease time.Duration
}

// Store is a region as the executor and the coordinator use it: on batches of items.
type Store[K comparable, V any] struct {
	cfg         StoreConfig[K, V]
	backend     *Backend
	stats       *telemetry.Region
	space       *keys.Space
	region      keys.Region
	generations *[keys.Shards]string
	appendText  func([]byte, K) ([]byte, error)
	format      payload.Format
	adopter     adopter[V]
	shared      bool // whether callers may all have the same value
	near        *near.Cache[K, V]

	observing, claiming *script.Policy
}

// NewStore fails if the key type has no stable text.
func NewStore[K comparable, V any](b *Backend, cfg StoreConfig[K, V]) (*Store[K, V], error) {
	appendText, err := keytext.For[K]()
	if err != nil {
		return nil, err
	}
	s := &Store[K, V]{
		cfg: cfg, backend: b, stats: b.cfg.Telemetry.Region(cfg.Name), appendText: appendText,
		space: b.cfg.Spaces[0], region: b.cfg.Spaces[0].Region(cfg.Name),
		format: payload.NewFormat(cfg.Codec.Shape(), cfg.CompressAbove, cfg.MaxValueBytes),
		shared: cfg.ReadOnly || values.Immutable[V](),
	}
	s.adopter, _ = cfg.Codec.(adopter[V])
	s.generations = s.region.Generations()
	if cfg.NearCacheBytes > 0 {
		s.near = near.New[K, V](cfg.NearCacheBytes, b.group.Go)
	}
	s.observing = script.NewPolicy(cfg.Hold, cfg.HardTTL, 0, cfg.ReloadBroken)
	s.claiming = script.NewPolicy(cfg.Hold, cfg.HardTTL, cfg.Lease, cfg.ReloadBroken)
	return s, nil
}

// Near is the region's near cache, or nil.
func (s *Store[K, V]) Near() *near.Cache[K, V] { return s.near }

// Shared reports whether Clone returns its argument.
func (s *Store[K, V]) Shared() bool { return s.shared }

// Clone returns a value that is safe to give to a caller.
func (s *Store[K, V]) Clone(value V) V {
	if s.shared {
		return value
	}
	return s.cfg.Codec.Clone(value)
}

// Equal reports whether a hit on cached is as good as a hit on loaded would be.
func (s *Store[K, V]) Equal(cached, loaded V) bool {
	want, _, errLoaded := s.encode(loaded)
	have, _, errCached := s.encode(cached)
	if errLoaded != nil || errCached != nil {
		return false
	}
	if bytes.Equal(have, want) && (have == nil) == (want == nil) {
		return true
	}
	decoded, err := s.decode(want)
	return err == nil && reflect.DeepEqual(cached, decoded)
}

func (s *Store[K, V]) encode(value V) (data []byte, revision envelope.Revision, err error) {
	defer model.Catch(&err)
	if s.cfg.Revision != nil {
		revision = envelope.Revision{N: s.cfg.Revision(value), Set: true}
	}
	if data, err = s.cfg.Codec.Encode(value); err != nil {
		err = fmt.Errorf("%w: %w", ErrUnencodable, err)
	}
	return data, revision, err
}

func (s *Store[K, V]) decode(data []byte) (value V, err error) {
	defer model.Catch(&err)
	return s.cfg.Codec.Decode(data)
}

var textBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Store[K, V]) keyText(dst []byte, key K) ([]byte, error) {
	text, err := s.appendText(dst, key)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidKey, err)
	}
	return text, checkText(len(text))
}

// Target names a key's entry.
func (s *Store[K, V]) Target(key K) (Target, error) {
	text, err := s.keyText(nil, key)
	return Target{kind: keyTarget, region: s.cfg.Name, text: string(text), floorTTL: s.cfg.HardTTL}, err
}

// Locate fills in an item's address. Every other method needs it.
func (s *Store[K, V]) Locate(it *model.Item[K, V]) error {
	buffer := textBuffers.Get().(*[]byte)
	text, err := s.keyText((*buffer)[:0], it.Key)
	if err != nil {
		return err
	}
	digest := s.region.Digest(text)
	*buffer = text
	textBuffers.Put(buffer)

	it.Shard, it.Hash = digest.Shard(), binary.LittleEndian.Uint64(digest[8:])
	it.Room = [2]string{s.region.Entry(digest), s.generations[it.Shard]}
	it.Names = it.Room[:]
	if s.cfg.Tags == nil {
		return nil
	}
	if it.Names, err = s.space.AppendTags(it.Names, it.Shard, s.cfg.Tags(it.Key)); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidKey, err)
	}
	return nil
}
