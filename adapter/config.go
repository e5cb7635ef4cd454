package adapter

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/codec"
	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/settings"
)

// Config configures a [Backend]. URL, Namespace and Secret are required.
type Config struct {
	// These are as in fencecache.Config.
	URL, Namespace                      string
	Secret                              []byte
	KeyVersion, MaxPendingInvalidations int
	AlsoInvalidate                      *Identity
	CommandTimeout, FloorTTL            time.Duration
	SteadyRenewal                       bool
	Rueidis                             func(*rueidis.ClientOption)
	Logger                              *slog.Logger

	// Trace, if set, is called as an invalidation begins, and its result as that ends.
	Trace func(ctx context.Context, targets int) func(InvalidationOutcome, error)
}

// Identity is a secret and a key version. A field left unset is the Config's own.
type Identity struct {
	Secret     []byte
	KeyVersion int
}

// complete checks the config and fills in its defaults. The client's own identity is the first of the spaces.
func (c *Config) complete() (option rueidis.ClientOption, spaces []*keys.Space, err error) {
	s := settings.Checker{Of: "Config"}
	if option, err = conn.ParseURL(c.URL); err != nil {
		s.Refuse("URL", "%w", err)
	} else if c.Rueidis != nil {
		if c.Rueidis(&option); len(option.InitAddress) == 0 {
			s.Refuse("Rueidis", "left no InitAddress")
		}
	}
	if err := keys.CheckName(c.Namespace); err != nil {
		s.Refuse("Namespace", "%w", err)
	}
	add := func(prefix string, id, fallback Identity) Identity {
		if len(id.Secret) == 0 {
			id.Secret = fallback.Secret
		}
		if len(id.Secret) < keys.MinSecret {
			s.Refuse(prefix+"Secret", "has %d bytes; it needs %d or more", len(id.Secret), keys.MinSecret)
		}
		settings.Count(&s, prefix+"KeyVersion", &id.KeyVersion, fallback.KeyVersion)
		spaces = append(spaces, keys.NewSpace(c.Namespace, id.Secret, id.KeyVersion))
		return id
	}
	if own := add("", Identity{c.Secret, c.KeyVersion}, Identity{KeyVersion: 1}); c.AlsoInvalidate != nil {
		add("AlsoInvalidate.", *c.AlsoInvalidate, own)
	}
	s.Duration("CommandTimeout", &c.CommandTimeout, settings.MinTimeout, 200*time.Millisecond)
	s.Duration("FloorTTL", &c.FloorTTL, settings.MinTTL, 5*time.Minute)
	settings.Count(&s, "MaxPendingInvalidations", &c.MaxPendingInvalidations, 1<<15)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return option, spaces, s.Err()
}

// RegionConfig configures a [Store]. The zero value works.
type RegionConfig[K comparable, V any] struct {
	// These are as in fencecache.RegionConfig.
	SoftTTL, HardTTL, NegativeTTL, SourceLag, ServeDuringOutage time.Duration
	Jitter                                                      float64
	Revision                                                    func(V) int64
	Tags                                                        func(K) []string
	Codec                                                       codec.Codec[V]
	CompressAbove, MaxValueBytes                                int
	NearCacheBytes                                              int64
	OwnKeyText, ReadOnly, ReloadBrokenEntries                   bool
	DisableJitter, DisableNearCache, DisableLease               bool

	// LongestLoad is the most time from a lookup to its fill; a later fill may be refused. The default is 20 s.
	LongestLoad time.Duration
	// Counters is optional.
	Counters *Counters
}

// Counters is what a store counts. fencecache.RegionStats explains the fields.
type Counters struct {
	Fills                    [executor.FillOutcomes]atomic.Int64
	FenceLapses, Undecodable atomic.Int64
}

const (
	// hardPerSoft is the ratio of the two TTLs when only one is set.
	hardPerSoft = 10
	// largestValue bounds how long one entry can hold up Redis.
	largestValue = 64 << 20
)

func (c *RegionConfig[K, V]) complete() error {
	s, soft := settings.Checker{Of: "RegionConfig"}, 30*time.Second
	if c.HardTTL != 0 {
		soft = min(max(c.HardTTL/hardPerSoft, settings.MinTTL), c.HardTTL)
	}
	s.Duration("SoftTTL", &c.SoftTTL, settings.MinTTL, soft)
	s.Duration("HardTTL", &c.HardTTL, settings.MinTTL, min(c.SoftTTL, settings.MaxDuration/hardPerSoft)*hardPerSoft)
	if s.Err() == nil && c.SoftTTL > c.HardTTL {
		s.Refuse("SoftTTL", "(%v) is above HardTTL (%v)", c.SoftTTL, c.HardTTL)
	}
	s.Duration("NegativeTTL", &c.NegativeTTL, settings.MinTTL, min(10*time.Second, c.HardTTL))
	s.Duration("SourceLag", &c.SourceLag, settings.MinTimeout, 0)
	s.Share("Jitter", c.Jitter, 0.5)
	if c.Jitter = cmp.Or(c.Jitter, 0.1); c.DisableJitter {
		c.Jitter = 0
	}
	if c.Codec == nil {
		var err error
		if c.Codec, err = codec.Default[V](); err != nil {
			s.Refuse("Codec", "is unset, and the default cannot store the value type: %w", err)
		}
	}
	settings.Count(&s, "CompressAbove", &c.CompressAbove, 0)
	if settings.Count(&s, "MaxValueBytes", &c.MaxValueBytes, 8<<20); c.MaxValueBytes > largestValue {
		s.Refuse("MaxValueBytes", "is %d, above the limit of %d", c.MaxValueBytes, largestValue)
	}
	settings.Count(&s, "NearCacheBytes", &c.NearCacheBytes, 32<<20)
	if s.Duration("ServeDuringOutage", &c.ServeDuringOutage, settings.MinTTL, 0); c.DisableNearCache && c.ServeDuringOutage > 0 {
		s.Refuse("ServeDuringOutage", "needs the near cache, but DisableNearCache is set")
	}
	c.LongestLoad, c.Counters = cmp.Or(max(c.LongestLoad, 0), 20*time.Second), cmp.Or(c.Counters, &Counters{})
	return s.Err()
}
