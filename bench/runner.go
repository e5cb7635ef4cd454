package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

// A runner runs rows, and owns the server that they run on.
type runner struct {
	*options
	profiler *profiler
	server   *server
}

func (r *runner) close() {
	if r.server != nil {
		r.server.close()
		r.server = nil
	}
}

// connect keeps one deployment at a time, so that an idle Cluster takes no CPU from the other rows.
func (r *runner) connect(cluster bool) (err error) {
	if r.server != nil && (r.url != "" || r.server.cluster() == cluster) {
		return nil
	}
	r.close()
	switch {
	case r.url != "":
		r.server, err = dialServer(r.url)
	case cluster:
		r.server, err = startServer(r.engine, testserver.Cluster)
	default:
		r.server, err = startServer(r.engine, testserver.Standalone)
	}
	return err
}

func (r *runner) runRow(row row) (_ *result, err error) {
	if err := r.connect(row.cluster); err != nil {
		return nil, err
	}
	res := newResult(row, r.server.description)
	url := r.server.url
	switch {
	case row.cluster && !r.server.cluster():
		res.skipped = "-url is not a Cluster"
		return res, nil
	case row.distant && !r.server.proxiable():
		res.skipped = "the delay proxy needs a standalone server without TLS"
		return res, nil
	case row.distant:
		proxy, err := startProxy(url, time.Millisecond)
		if err != nil {
			return nil, err
		}
		defer proxy.close()
		url = proxy.url
	}

	rowPrefix := "bench:" + strings.ToLower(rand.Text()[:6])
	defer func() { err = errors.Join(err, r.server.clear(rowPrefix)) }()
	rounds, n := r.rounds, len(row.entrants)
	if row.oneRound {
		rounds = 1
	}
	stocks := make([]stock, n)
	for turn := range rounds * n {
		// Each round starts one entrant later, so that nobody always goes first.
		i := (turn + turn/n) % n
		t := &trial{
			runner: r, entrant: row.entrants[i], url: url, stock: &stocks[i], figures: figures{}, timeout: r.commandTimeout,
			prefix: fmt.Sprintf("%s:%02d", rowPrefix, turn),
			length: r.duration * time.Duration(max(row.stretch, 1)),
		}
		if err := t.play(); err != nil {
			return nil, fmt.Errorf("%s: %w", t.entrant.name, err)
		}
		res.lines[i].add(t.figures, t.faults)
		if !slices.ContainsFunc(stocks, func(s stock) bool { return s.prefix != "" }) {
			if err := r.server.clear(rowPrefix); err != nil {
				return nil, err
			}
		}
	}
	return res, nil
}
