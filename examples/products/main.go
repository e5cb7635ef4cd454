// Command products is one pod of a multi-tenant product service on PostgreSQL,
// cached with fencecache. README.md shows how to run three of them.
package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"golang.org/x/sync/errgroup"

	"github.com/fencecache/fencecache"
)

// Each of the two steps of a shutdown gets this long.
const shutdownStep = 10 * time.Second

type settings struct {
	Listen      string `env:"LISTEN" envDefault:"127.0.0.1:8080"`
	DatabaseURL string `env:"FENCECACHE_DATABASE_URL,notEmpty"`
	RedisURL    string `env:"FENCECACHE_URL,notEmpty"`
	Namespace   string `env:"FENCECACHE_NAMESPACE,notEmpty"`
	Secret      string `env:"FENCECACHE_SECRET,notEmpty"`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		slog.Error("failed", "error", err)
		os.Exit(1)
	}
	slog.Info("stopped cleanly")
}

func run(ctx context.Context) (err error) {
	cfg, err := env.ParseAs[settings]()
	if err != nil {
		return err
	}
	exporter, err := prometheus.New()
	if err != nil {
		return err
	}
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(exporter)))

	db, err := pgxpool.New(ctx, cfg.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close()

	client, err := fencecache.Open(ctx, fencecache.Config{URL: cfg.RedisURL, Namespace: cfg.Namespace, Secret: []byte(cfg.Secret)})
	if err != nil {
		return err
	}
	// The client outlives the requests, so that their last invalidations land.
	defer func() { err = errors.Join(err, shutDown(client.Shutdown)) }()

	if err := migrate(ctx, db, cfg.Namespace); err != nil {
		return err
	}
	products, err := newCatalog(client, db)
	if err != nil {
		return err
	}
	return serve(ctx, cfg.Listen, products)
}

// serve returns once ctx has ended and the requests in progress are answered.
// Rows that this pod's relay leaves behind go to the other pods'.
func serve(ctx context.Context, addr string, products *catalog) error {
	server := &http.Server{Addr: addr, Handler: routes(products), ReadTimeout: 30 * time.Second}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return products.outbox.Relay(ctx, products.db) })
	group.Go(func() error {
		slog.Info("serving", "addr", addr)
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		return shutDown(server.Shutdown)
	})
	return group.Wait()
}

func shutDown(step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownStep)
	defer cancel()
	return step(ctx)
}
