package fencecache

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/redis/rueidis"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/fencecache/fencecache/executor"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// Config configures a [Client]. URL, Namespace and Secret are required.
type Config struct {
	// URL is redis://[user:password@]host[:port][/db], or rediss:// for TLS. A
	// Cluster is detected. For Sentinel, name a sentinel and add
	// ?master_set=NAME. Each addr=host:port parameter adds a seed or a sentinel.
	URL string

	// Namespace starts every Redis key, as in "prod:shop:catalog". It takes up
	// to 200 bytes of letters, digits and :._-/@.
	Namespace string

	// Secret keys the HMAC that hides keys and tags. It has 16 bytes or more,
	// and is the same on every pod.
	Secret []byte

	// KeyVersion is part of every key. The default is 1.
	KeyVersion int

	// AlsoInvalidate is a second identity under which every invalidation is
	// applied too, while the secret or the key version is being rotated.
	AlsoInvalidate *Identity

	// CommandTimeout bounds each exchange with Redis. The default is 200 ms.
	CommandTimeout time.Duration

	// MaxConcurrentLoads bounds the source calls of all regions together. The default is 512.
	MaxConcurrentLoads int

	// MaxPendingInvalidations bounds the queue of failed invalidations, in Redis
	// keys. Past it a key is queued as its region, and a tag as all tags. The default is 32,768.
	MaxPendingInvalidations int

	// FloorTTL is how long a revision floor lasts after it was set, unless the
	// region's HardTTL is longer. The default is 5 minutes.
	FloorTTL time.Duration

	// SteadyRenewal renews the fence even while nobody reads, so that a quiet
	// pod has local hits too. It costs up to 600 small commands a second on each primary.
	SteadyRenewal bool

	// Mode is the mode to start in; see [Client.SetMode].
	Mode Mode

	// Rueidis may change the options that the URL gave: TLSConfig,
	// AuthCredentialsFn, Sentinel, Dialer, DialCtxFn, ClientName and the like.
	// Those for retries, multiplexing, replicas and tracking are overridden.
	Rueidis func(*rueidis.ClientOption)

	// Logger gets warnings. The default is slog.Default().
	Logger *slog.Logger
	// MeterProvider and TracerProvider default to OpenTelemetry's global ones.
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
}

// Identity is a secret and a key version. A field left unset is the Config's own.
type Identity struct {
	Secret     []byte
	KeyVersion int
}

// Mode says how far reads rely on the cache. Invalidations go ahead in every
// mode. It reads and writes itself as text, for flags and config files.
type Mode = executor.Mode

// The modes.
const (
	// ModeOn is normal caching.
	ModeOn = executor.On
	// ModeShadow fills and reads the cache, but always returns the source's
	// answer, and counts the hits that differ from it.
	ModeShadow = executor.Shadow
	// ModeInvalidateOnly sends every read to the source, through single-flight and the bulkhead.
	ModeInvalidateOnly = executor.InvalidateOnly
)

// complete checks the config and fills in its defaults.
func (c *Config) complete() (rueidis.ClientOption, error) {
	s := settings{of: "Config"}
	option, err := conn.ParseURL(c.URL)
	if err != nil {
		s.refuse("URL", "%w", err)
	} else if c.Rueidis != nil {
		c.Rueidis(&option)
		if len(option.InitAddress) == 0 {
			s.refuse("Rueidis", "left no InitAddress")
		}
	}
	if err := keys.CheckName(c.Namespace); err != nil {
		s.refuse("Namespace", "%w", err)
	}
	own := Identity{Secret: c.Secret, KeyVersion: c.KeyVersion}
	own.complete(&s, "", Identity{KeyVersion: 1})
	c.KeyVersion = own.KeyVersion
	if c.AlsoInvalidate != nil {
		c.AlsoInvalidate = new(*c.AlsoInvalidate)
		c.AlsoInvalidate.complete(&s, "AlsoInvalidate.", own)
	}
	s.duration("CommandTimeout", &c.CommandTimeout, minTimeout, 200*time.Millisecond)
	s.duration("FloorTTL", &c.FloorTTL, minTTL, 5*time.Minute)
	setCount(&s, "MaxConcurrentLoads", &c.MaxConcurrentLoads, 512)
	setCount(&s, "MaxPendingInvalidations", &c.MaxPendingInvalidations, 1<<15)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.MeterProvider == nil {
		c.MeterProvider = otel.GetMeterProvider()
	}
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	return option, s.err()
}

func (id *Identity) complete(s *settings, prefix string, fallback Identity) {
	if len(id.Secret) == 0 {
		id.Secret = fallback.Secret
	}
	if len(id.Secret) < keys.MinSecret {
		s.refuse(prefix+"Secret", "has %d bytes; it needs %d or more", len(id.Secret), keys.MinSecret)
	}
	setCount(s, prefix+"KeyVersion", &id.KeyVersion, fallback.KeyVersion)
}

func (c *Config) spaces() []*keys.Space {
	spaces := []*keys.Space{keys.NewSpace(c.Namespace, c.Secret, c.KeyVersion)}
	if also := c.AlsoInvalidate; also != nil {
		spaces = append(spaces, keys.NewSpace(c.Namespace, also.Secret, also.KeyVersion))
	}
	return spaces
}
