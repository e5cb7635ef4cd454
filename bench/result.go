package main

import "slices"

// A result is a row's figures over all rounds.
type result struct {
	row
	server string
	// skipped says why the row did not run.
	skipped string
	lines   []*line
}

// A line is one entrant's figures, round by round.
type line struct {
	name   string
	rounds [metricCount][]float64
	faults []string
}

func newResult(r row, server string) *result {
	res := &result{row: r, server: server}
	for _, e := range r.entrants {
		res.lines = append(res.lines, &line{name: e.name})
	}
	return res
}

// line returns nil for an entrant that did not run.
func (r *result) line(name string) *line {
	if i := slices.IndexFunc(r.lines, func(l *line) bool { return l.name == name }); i >= 0 {
		return r.lines[i]
	}
	return nil
}

func (r *result) faulty() bool { return slices.ContainsFunc(r.lines, (*line).faulty) }

func (l *line) faulty() bool { return len(l.faults) > 0 }

func (l *line) add(f figures, faults []string) {
	for m, value := range f {
		l.rounds[m] = append(l.rounds[m], value)
	}
	l.faults = append(l.faults, faults...)
}

func (l *line) has(m metric) bool { return len(l.rounds[m]) > 0 }

// value is the median of the rounds, or for a count their sum.
func (l *line) value(m metric) (sum float64) {
	if !columns[m].summed {
		return quantile(l.rounds[m], 0.5)
	}
	for _, v := range l.rounds[m] {
		sum += v
	}
	return sum
}
