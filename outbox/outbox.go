// Package outbox makes invalidations as durable as the PostgreSQL commit that
// calls for them. They are rows in a table, written in the caller's own
// transaction, and a relay deletes each row once Redis has confirmed it.
//
// Create the table with [TableSQL], and run [Outbox.Relay] in some or all pods.
// Then write with [Outbox.Transact], add [Outbox.Enqueue] to a transaction of
// your own, or install a [Trigger], which also sees writes from other programs.
//
// It needs PostgreSQL 14 or later.
package outbox

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/fencecache/fencecache"
)

// The defaults of [Config].
const (
	DefaultBatchSize    = 4096
	DefaultPollInterval = 500 * time.Millisecond
	DefaultClaimTimeout = 10 * time.Second
)

const (
	maxBatchSize    = 65536
	minPollInterval = 10 * time.Millisecond
	minClaimTimeout = time.Second
	maxClaimTimeout = time.Hour
)

// Config configures an [Outbox]. The zero value works.
type Config struct {
	// Table names the outbox table as SQL would, as in shop.outbox or
	// "Shop".outbox. With no schema it is in public. The default is [DefaultTable].
	Table string

	// BatchSize is the most rows that a relay takes at a time. The default is 4,096, and the most 65,536.
	BatchSize int
	// PollInterval is how often a relay looks for rows without being notified. The default is 500 ms.
	PollInterval time.Duration
	// ClaimTimeout is how long a silent relay may hold rows before PostgreSQL
	// ends its session and frees them. The default is 10 s; it may be from 1 s to 1 h.
	ClaimTimeout time.Duration

	// Logger gets the relay's warnings. The default is slog.Default().
	Logger *slog.Logger
	// MeterProvider defaults to OpenTelemetry's global one.
	MeterProvider metric.MeterProvider
}

// Outbox is one client's namespace in one outbox table, which other namespaces
// may share. It holds no connection, and is safe for concurrent use.
type Outbox struct {
	client *fencecache.Client
	cfg    Config
	table  string // quoted, with its schema
}

// New checks the config. It contacts neither PostgreSQL nor Redis.
func New(client *fencecache.Client, cfg Config) (*Outbox, error) {
	cfg.BatchSize = cmp.Or(cfg.BatchSize, DefaultBatchSize)
	cfg.PollInterval = cmp.Or(cfg.PollInterval, DefaultPollInterval)
	cfg.ClaimTimeout = cmp.Or(cfg.ClaimTimeout, DefaultClaimTimeout)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}

	table, err := parseOutboxTable(cfg.Table)
	switch {
	case client == nil:
		return nil, errors.New("outbox: the client is nil")
	case err != nil:
		return nil, fmt.Errorf("outbox: Config.Table: %w", err)
	case cfg.BatchSize < 1 || cfg.BatchSize > maxBatchSize:
		return nil, fmt.Errorf("outbox: Config.BatchSize is %d; it must be from 1 to %d", cfg.BatchSize, maxBatchSize)
	case cfg.PollInterval < minPollInterval:
		return nil, fmt.Errorf("outbox: Config.PollInterval is %v; it must be at least %v", cfg.PollInterval, minPollInterval)
	case cfg.ClaimTimeout < minClaimTimeout || cfg.ClaimTimeout > maxClaimTimeout:
		return nil, fmt.Errorf("outbox: Config.ClaimTimeout is %v; it must be from %v to %v", cfg.ClaimTimeout, minClaimTimeout, maxClaimTimeout)
	}
	return &Outbox{client: client, cfg: cfg, table: table.String()}, nil
}
