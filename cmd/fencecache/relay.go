package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/fencecache/fencecache/outbox"
)

const relayHelp = `Apply the namespace's outbox rows until interrupted, then exit with 0. Any number
of relays may run, and none needs the regions' Go types.

It outlasts outages of Redis and PostgreSQL. It logs to standard error, as JSON
with --json. PGPASSWORD, ~/.pgpass and the other libpq settings are honoured.`

func (a *app) relayCommand() *cobra.Command {
	var box outbox.Config
	var metricsAddr string
	var floors floorTTL
	cmd := &cobra.Command{Use: "relay", Short: "Apply the rows of a PostgreSQL outbox", Long: relayHelp, Args: cobra.NoArgs}
	database := a.addSetting(cmd, "database-url", "`URL` of PostgreSQL")
	table := a.addOutboxTable(cmd)
	flags := cmd.Flags()
	flags.IntVar(&box.BatchSize, "batch-size", outbox.DefaultBatchSize, "most `ROWS` to take at a time")
	flags.DurationVar(&box.PollInterval, "poll-interval", outbox.DefaultPollInterval, "how often to look without being notified")
	flags.DurationVar(&box.ClaimTimeout, "claim-timeout", outbox.DefaultClaimTimeout, "how long a silent relay may hold rows")
	flags.StringVar(&metricsAddr, "metrics-addr", "", "`HOST:PORT` on which to serve /metrics for Prometheus")
	floors.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		box.Table = table.value()
		if err := a.relay(cmd.Context(), database, box, floors, metricsAddr); err != nil {
			return err
		}
		return a.print(struct {
			Stopped bool `json:"stopped"`
		}{true}, func(io.Writer) {})
	}
	return cmd
}

func (a *app) relay(ctx context.Context, database *setting, box outbox.Config, floors floorTTL, metricsAddr string) error {
	cfg, err := a.connection.config()
	if err != nil {
		return err
	}
	cfg.FloorTTL = time.Duration(floors)
	if database.value() == "" {
		return usagef("set %s to the database that has the outbox table", database.name())
	}
	pool, err := pgxpool.New(ctx, database.value())
	if err != nil {
		// pgx quotes the text, and cannot always find the password in one that is malformed.
		return usagef("%s is not usable; write postgres://user@host/database, and check its parameters and the files that they name", database.name())
	}
	defer pool.Close()

	cfg.Logger = slog.New(slog.NewTextHandler(a.stderr, nil))
	if a.json {
		cfg.Logger = slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	if metricsAddr != "" {
		provider, stop, err := serveMetrics(ctx, metricsAddr, cfg.Logger)
		if err != nil {
			return usagef("--metrics-addr: %w", err)
		}
		defer stop()
		cfg.MeterProvider = provider
	}

	client, err := openClient(ctx, cfg)
	if err != nil {
		return err
	}
	defer client.Close() // whatever it has pending is still in the table
	box.Logger, box.MeterProvider = cfg.Logger, cfg.MeterProvider
	relay, err := outbox.New(client, box)
	if err != nil {
		return &exitError{exitUsage, err}
	}
	cfg.Logger.InfoContext(ctx, "fencecache: relaying", "namespace", cfg.Namespace)
	return relay.Relay(ctx, pool)
}

func serveMetrics(ctx context.Context, addr string, log *slog.Logger) (_ metric.MeterProvider, stop func(), _ error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry))
	if err != nil {
		return nil, nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, nil, err
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}

	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.ErrorContext(ctx, "fencecache: metrics are no longer served", "error", err)
		}
	})
	log.InfoContext(ctx, "fencecache: serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return provider, func() { _ = server.Close(); serving.Wait() }, nil
}
