package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A target judges a result. It gives nothing if an entrant that it needs did not run.
type target func(*result) *verdict

type verdict struct {
	what, measured string
	bound          bound
	value          float64
	invalid        bool
	// lead is how many times better fencecache is than the best peer, if that is what was judged.
	lead float64
}

func (v *verdict) status() string {
	switch {
	case v.invalid:
		return "INVALID"
	case v.bound.holds == nil && v.lead > 0 && v.lead < 1:
		return "peer wins"
	case v.bound.holds == nil:
		return ""
	case v.bound.holds(v.value):
		return "met"
	}
	return "NOT MET"
}

// A bound is what a figure has to reach. The zero value only shows the figure.
type bound struct {
	words string
	limit float64
	holds func(float64) bool
}

var noBound bound

func atLeast(limit float64) bound {
	return bound{"at least ", limit, func(v float64) bool { return v >= limit }}
}

func atMost(limit float64) bound {
	return bound{"at most ", limit, func(v float64) bool { return v <= limit }}
}

// zero allows for what rounds to 0.00: renewals in the background allocate now and then.
var zero = bound{"", 0, func(v float64) bool { return v < 0.005 }}

func judge(what string, value float64, format func(float64) string, b bound, lines ...*line) *verdict {
	if b.holds != nil {
		b.words += format(b.limit)
	}
	invalid := math.IsNaN(value) || slices.ContainsFunc(lines, (*line).faulty)
	return &verdict{what: what, measured: format(value), bound: b, value: value, invalid: invalid}
}

// figure bounds one of an entrant's own figures.
func figure[N ~string](name N, m metric, b bound) target {
	return func(r *result) *verdict {
		l := r.line(string(name))
		if l == nil {
			return nil
		}
		return judge(fmt.Sprintf("%s of %s", columns[m].title, name), l.value(m), columns[m].format, b, l)
	}
}

// ratio bounds one entrant's figure over another's.
func ratio[A, B ~string](name A, base B, m metric, b bound) target {
	return func(r *result) *verdict {
		over, under := r.line(string(name)), r.line(string(base))
		if over == nil || under == nil {
			return nil
		}
		what := fmt.Sprintf("%s of %s against %s", columns[m].title, name, base)
		return judge(what, over.value(m)/under.value(m), asRatio, b, over, under)
	}
}

// overPeers bounds fencecache's headline figure over that of the best of the given peers, or of all.
func overPeers(b bound, among ...library) target {
	if among == nil {
		among = peers
	}
	return func(r *result) *verdict {
		var rivals []*line
		for _, lib := range among {
			if l := r.line(string(lib)); l != nil {
				rivals = append(rivals, l)
			}
		}
		us := r.line(string(ours))
		if us == nil || rivals == nil {
			return nil
		}
		merit := func(l *line) float64 {
			if r.headline == throughput {
				return l.value(throughput)
			}
			return 1 / l.value(r.headline)
		}
		best := slices.MaxFunc(rivals, func(a, b *line) int { return cmp.Compare(merit(a), merit(b)) })
		v := ratio(ours, best.name, r.headline, b)(r)
		v.invalid = v.invalid || slices.ContainsFunc(rivals, (*line).faulty)
		v.lead = merit(us) / merit(best)
		return v
	}
}

func (r *result) verdicts() []*verdict {
	var verdicts []*verdict
	for _, t := range r.targets {
		if v := t(r); v != nil && r.skipped == "" {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}
