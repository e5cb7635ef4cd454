package adapter

import (
	"errors"
	"fmt"
	"time"

	"github.com/fencecache/fencecache/coordination"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/keytext"
	"github.com/fencecache/fencecache/internal/lib/near"
	"github.com/fencecache/fencecache/internal/lib/payload"
	"github.com/fencecache/fencecache/internal/lib/script"
	"github.com/fencecache/fencecache/internal/lib/telemetry"
	"github.com/fencecache/fencecache/internal/lib/values"
)

// holdMargin is how long a placeholder outlasts the longest load, for the round trips around it.
const holdMargin = 5 * time.Second

// Store is one region on Redis. It is an executor.Store and a coordination.Store,
// which state the contracts of its methods.
type Store[K comparable, V any] struct {
	cfg     RegionConfig[K, V]
	name    string
	backend *Backend
	log     telemetry.Warnings

	region      keys.Region
	generations *[keys.Shards]string
	appendText  func([]byte, K) ([]byte, error)
	detachKey   func(K) K
	format      payload.Format
	adopter     adopter[V]
	shared      bool // whether callers may all have the same value
	near        *near.Cache[K, V]

	observing, claiming *script.Policy
}

// NewStore checks the name, the types and the config, as fencecache.NewRegion does. Stores of one name need one key type.
func NewStore[K comparable, V any](b *Backend, name string, cfg RegionConfig[K, V]) (*Store[K, V], error) {
	if err := keys.CheckName(name); err != nil {
		return nil, fmt.Errorf("fencecache: the region's name %w", err)
	}
	s := &Store[K, V]{cfg: cfg, name: name, backend: b, region: b.spaces[0].Region(name)}
	if err := errors.Join(s.cfg.complete(), s.learnKeyType()); err != nil {
		return nil, err
	}
	cfg = s.cfg
	s.log.Log, s.generations = b.cfg.Logger.With("region", s.name), s.region.Generations()
	s.format = payload.NewFormat(cfg.Codec.Shape(), cfg.CompressAbove, cfg.MaxValueBytes)
	s.adopter, _ = cfg.Codec.(adopter[V])
	s.shared = cfg.ReadOnly || values.Immutable[V]()
	if !cfg.DisableNearCache {
		s.near = near.New[K, V](cfg.NearCacheBytes, b.group.Go, s.appendText)
	}
	s.observing = script.NewPolicy(cfg.LongestLoad+holdMargin, cfg.HardTTL, 0, cfg.ReloadBrokenEntries)
	if s.claiming = s.observing; !cfg.DisableLease {
		s.claiming = script.NewPolicy(cfg.LongestLoad+holdMargin, cfg.HardTTL, coordination.Term, cfg.ReloadBrokenEntries)
	}
	return s, nil
}

func (s *Store[K, V]) learnKeyType() (err error) {
	if s.appendText, err = keytext.For[K](); err == nil {
		s.detachKey, err = keytext.Detacher[K]()
	}
	if err == nil && !s.cfg.OwnKeyText {
		if err = keytext.CheckColumns[K](); err != nil {
			err = fmt.Errorf("%w; or set RegionConfig.OwnKeyText, if no trigger or operator names these keys by their columns", err)
		}
	}
	if err != nil {
		return fmt.Errorf("fencecache: the key type of region %s: %w", s.name, err)
	}
	return nil
}

// Name is the region's name.
func (s *Store[K, V]) Name() string { return s.name }
