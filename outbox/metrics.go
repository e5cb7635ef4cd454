package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/fencecache/fencecache/internal/lib/telemetry"
)

const (
	namespaceKey = attribute.Key("fencecache.namespace")
	outcomeKey   = attribute.Key("fencecache.outcome")
	stateKey     = attribute.Key("fencecache.outbox.state")

	backlogTimeout = 2 * time.Second
)

// publish reads the backlog from the table at each collection, so that it is
// true also while the relay is stuck. Backlog and lag are gauges because every
// relay of a namespace reports the same figure, which must not be summed.
func (r *relay) publish() (metric.Registration, error) {
	meter := r.cfg.MeterProvider.Meter(telemetry.Scope)
	rows, rowsErr := meter.Int64ObservableCounter("fencecache.outbox.rows",
		metric.WithUnit("{row}"), metric.WithDescription("Attempts at outbox rows, by outcome."))
	listening, listeningErr := meter.Int64ObservableUpDownCounter("fencecache.outbox.listening",
		metric.WithUnit("{connection}"), metric.WithDescription("1 while the relay has its LISTEN connection, else 0."))
	backlog, backlogErr := meter.Int64ObservableGauge("fencecache.outbox.backlog",
		metric.WithUnit("{row}"), metric.WithDescription("Rows in the outbox table, by state."))
	lag, lagErr := meter.Float64ObservableGauge("fencecache.outbox.lag",
		metric.WithUnit("s"), metric.WithDescription("Age of the oldest outbox row that is not bad."))
	if err := errors.Join(rowsErr, listeningErr, backlogErr, lagErr); err != nil {
		return nil, fmt.Errorf("outbox: Config.MeterProvider: %w", err)
	}

	with := func(attrs ...attribute.KeyValue) metric.ObserveOption {
		return metric.WithAttributes(append(attrs, namespaceKey.String(r.client.Namespace()))...)
	}
	return meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		for outcome := range fates {
			observer.ObserveInt64(rows, r.rows[outcome].Load(), with(outcomeKey.String(outcome.String())))
		}
		var connections int64
		if r.listening.Load() {
			connections = 1
		}
		observer.ObserveInt64(listening, connections, with())

		ctx, cancel := context.WithTimeout(ctx, backlogTimeout)
		defer cancel()
		// An error would cost the collection its other metrics. The relay logs the outage.
		if b, err := r.Backlog(ctx, r.pool); err == nil {
			observer.ObserveInt64(backlog, b.Pending, with(stateKey.String("pending")))
			observer.ObserveInt64(backlog, b.NewerFormat, with(stateKey.String("newer_format")))
			observer.ObserveInt64(backlog, b.Bad, with(stateKey.String("bad")))
			observer.ObserveFloat64(lag, b.Lag.Seconds(), with())
		}
		return nil
	}, rows, listening, backlog, lag)
}
