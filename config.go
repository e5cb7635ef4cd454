package fencecache

import (
	"log/slog"
	"time"

	"github.com/redis/rueidis"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/executor"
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
	// keys. Past it, a wider invalidation is queued in place of a key or a tag. The default is 32,768.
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

func (c *Config) backend(in *instruments) adapter.Config {
	return adapter.Config{
		URL: c.URL, Namespace: c.Namespace, Secret: c.Secret, KeyVersion: c.KeyVersion, AlsoInvalidate: (*adapter.Identity)(c.AlsoInvalidate),
		CommandTimeout: c.CommandTimeout, FloorTTL: c.FloorTTL, MaxPendingInvalidations: c.MaxPendingInvalidations,
		SteadyRenewal: c.SteadyRenewal, Rueidis: c.Rueidis, Logger: c.Logger, Trace: in.startInvalidation,
	}
}
