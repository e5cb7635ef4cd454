package fencecache

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/executor"
)

type emit func(value int64, attrs ...attribute.KeyValue)

// statMetric is a metric that is read off Stats when it is collected, so that
// publishing it costs a read nothing.
type statMetric struct {
	name, unit, description string
	level                   bool // goes down as well as up
	read                    func(*Stats, emit)
}

func perRegion(read func(*RegionStats, emit)) func(*Stats, emit) {
	return func(s *Stats, out emit) {
		for name, region := range s.Regions {
			read(&region, func(value int64, attrs ...attribute.KeyValue) {
				out(value, append(attrs, regionKey.String(name))...)
			})
		}
	}
}

func regionTotal(read func(*RegionStats) int64) func(*Stats, emit) {
	return perRegion(func(r *RegionStats, out emit) { out(read(r)) })
}

var statMetrics = []statMetric{
	{"fencecache.reads", "{key}", "Keys read, by tier and outcome.", false, perRegion(func(r *RegionStats, out emit) {
		for tier := range executor.Tiers {
			for outcome := range executor.Outcomes {
				if n := r.Results[tier][outcome]; n > 0 {
					out(n, attribute.String("fencecache.tier", tier.String()), outcomeKey.String(outcome.String()))
				}
			}
		}
	})},
	{"fencecache.fills", "{key}", "Loaded keys, by what became of them.", false, perRegion(func(r *RegionStats, out emit) {
		for outcome := executor.FillStored; outcome < executor.FillOutcomes; outcome++ {
			out(r.Fills[outcome], outcomeKey.String(outcome.String()))
		}
	})},
	{"fencecache.lease.claims", "{claim}", "Claims of a lease, won or contended.", false, perRegion(func(r *RegionStats, out emit) {
		out(r.LeasesClaimed, outcomeKey.String("claimed"))
		out(r.LeasesContended, outcomeKey.String("contended"))
	})},
	{"fencecache.bulkhead.usage", "{call}", "Loader calls in progress.", true, regionTotal(func(r *RegionStats) int64 { return r.Loading })},
	{"fencecache.refusals", "{key}", "Keys that a limit turned away.", false, regionTotal(func(r *RegionStats) int64 { return r.Refusals })},
	{"fencecache.fence.lapses", "{key}", "Reads that had a copy but waited for Redis to confirm it.", false, regionTotal(func(r *RegionStats) int64 { return r.FenceLapses })},
	{"fencecache.decode.errors", "{error}", "Payloads that the codec could not read.", false, regionTotal(func(r *RegionStats) int64 { return r.Undecodable })},
	{"fencecache.shadow.checks", "{check}", "Hits compared with the source.", false, regionTotal(func(r *RegionStats) int64 { return r.ShadowChecks })},
	{"fencecache.shadow.mismatches", "{check}", "Hits that differed from the source and were not invalidated.", false, regionTotal(func(r *RegionStats) int64 { return r.ShadowMismatches })},
	{"fencecache.invalidations", "{call}", "Invalidation calls, by outcome.", false, func(s *Stats, out emit) {
		for outcome := range adapter.InvalidationOutcomes {
			out(s.Invalidations[outcome], outcomeKey.String(outcome.String()))
		}
	}},
	{"fencecache.invalidation.pending", "{key}", "Redis keys whose invalidation awaits a retry.", true, func(s *Stats, out emit) {
		out(int64(s.PendingInvalidations))
	}},
	{"fencecache.breaker.open", "{node}", "1 for a Redis primary whose breaker is open, else 0.", true, func(s *Stats, out emit) {
		for _, node := range s.Nodes {
			var open int64
			if !node.Up {
				open = 1
			}
			out(open, serverAttributes(node.Addr)...)
		}
	}},
}

func serverAttributes(addr string) []attribute.KeyValue {
	if host, portText, err := net.SplitHostPort(addr); err == nil {
		port, _ := strconv.Atoi(portText)
		return []attribute.KeyValue{attribute.String("server.address", host), attribute.Int("server.port", port)}
	}
	return []attribute.KeyValue{attribute.String("server.address", addr)} // a Unix socket
}

// publish offers the figures of stats to the meter, until close.
func (in *instruments) publish(stats func() Stats) (err error) {
	in.loadTime, err = in.meter.Float64Histogram("fencecache.load.duration", metric.WithUnit("s"), metric.WithDescription("Duration of loader calls."),
		metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10))
	observables, errs := make([]metric.Int64Observable, len(statMetrics)), []error{err}
	var all []metric.Observable
	for i, m := range statMetrics {
		unit, description := metric.WithUnit(m.unit), metric.WithDescription(m.description)
		if m.level {
			observables[i], err = in.meter.Int64ObservableUpDownCounter(m.name, unit, description)
		} else {
			observables[i], err = in.meter.Int64ObservableCounter(m.name, unit, description)
		}
		all, errs = append(all, observables[i]), append(errs, err)
	}
	in.registration, err = in.meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		s := stats()
		for i, m := range statMetrics {
			m.read(&s, func(value int64, attrs ...attribute.KeyValue) {
				observer.ObserveInt64(observables[i], value, metric.WithAttributes(append(slices.Clip(attrs), in.namespace)...))
			})
		}
		return nil
	}, all...)
	return errors.Join(append(errs, err)...)
}

func (in *instruments) close() error {
	if in.registration == nil {
		return nil
	}
	return in.registration.Unregister()
}
