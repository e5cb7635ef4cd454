package telemetry

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/fencecache/fencecache/internal/lib/model"
)

type emit func(value int64, attrs ...attribute.KeyValue)

// instrument is a metric that is read off Stats when it is collected, so that
// publishing it costs a read nothing.
type instrument struct {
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

var instruments = []instrument{
	{"fencecache.reads", "{key}", "Keys read, by tier and outcome.", false, perRegion(func(r *RegionStats, out emit) {
		for tier := range model.Tiers {
			for outcome := range model.Outcomes {
				if n := r.Results[tier][outcome]; n > 0 {
					out(n, tierKey.String(tier.String()), outcomeKey.String(outcome.String()))
				}
			}
		}
	})},
	{"fencecache.fills", "{key}", "Loaded keys, by what became of them.", false, perRegion(func(r *RegionStats, out emit) {
		for outcome := model.FillStored; outcome < model.FillOutcomes; outcome++ {
			out(r.Fills[outcome], outcomeKey.String(outcome.String()))
		}
	})},
	{"fencecache.lease.claims", "{claim}", "Claims of a lease, won or contended.", false, perRegion(func(r *RegionStats, out emit) {
		out(r.LeasesClaimed, outcomeKey.String(model.Claimed.String()))
		out(r.LeasesContended, outcomeKey.String(model.Contended.String()))
	})},
	{"fencecache.bulkhead.usage", "{call}", "Loader calls in progress.", true, perRegion(func(r *RegionStats, out emit) {
		out(r.Loading)
	})},
	{"fencecache.refusals", "{key}", "Keys that a limit turned away.", false, perRegion(func(r *RegionStats, out emit) {
		out(r.Refusals)
	})},
	{"fencecache.fence.lapses", "{key}", "Reads that had a copy but waited for Redis to confirm it.", false, perRegion(func(r *RegionStats, out emit) {
		out(r.FenceLapses)
	})},
	{"fencecache.decode.errors", "{error}", "Payloads that the codec could not read.", false, perRegion(func(r *RegionStats, out emit) {
		out(r.Undecodable)
	})},
	{"fencecache.shadow.checks", "{check}", "Hits compared with the source.", false, perRegion(func(r *RegionStats, out emit) {
		out(r.ShadowChecks)
	})},
	{"fencecache.shadow.mismatches", "{check}", "Hits that differed from the source and were not invalidated.", false, perRegion(func(r *RegionStats, out emit) {
		out(r.ShadowMismatches)
	})},
	{"fencecache.invalidations", "{call}", "Invalidation calls, by outcome.", false, func(s *Stats, out emit) {
		for outcome := range model.InvalidationOutcomes {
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
	host, portText, err := net.SplitHostPort(addr)
	if err != nil { // a Unix socket
		return []attribute.KeyValue{attribute.String("server.address", addr)}
	}
	port, _ := strconv.Atoi(portText)
	return []attribute.KeyValue{attribute.String("server.address", host), attribute.Int("server.port", port)}
}

// Publish offers the figures of stats to the meter, until Close.
func (c *Client) Publish(stats func() Stats) error {
	observables := make([]metric.Int64Observable, len(instruments))
	var all []metric.Observable
	var errs []error
	for i, in := range instruments {
		var err error
		unit, description := metric.WithUnit(in.unit), metric.WithDescription(in.description)
		if in.level {
			observables[i], err = c.meter.Int64ObservableUpDownCounter(in.name, unit, description)
		} else {
			observables[i], err = c.meter.Int64ObservableCounter(in.name, unit, description)
		}
		all, errs = append(all, observables[i]), append(errs, err)
	}
	var err error
	c.registration, err = c.meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		s := stats()
		for i, in := range instruments {
			in.read(&s, func(value int64, attrs ...attribute.KeyValue) {
				observer.ObserveInt64(observables[i], value, metric.WithAttributes(append(slices.Clip(attrs), c.namespace)...))
			})
		}
		return nil
	}, all...)
	return errors.Join(append(errs, err)...)
}

// Close undoes Publish.
func (c *Client) Close() error {
	if c.registration == nil {
		return nil
	}
	return c.registration.Unregister()
}
