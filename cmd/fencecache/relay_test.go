package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestRelayAppliesWhatThePrintedTriggerEnqueues(t *testing.T) {
	t.Parallel()
	site, url := newSite(t, testserver.Options{Engine: testserver.Miniredis}), testserver.PostgresURL(t)
	sh := site.with("DATABASE_URL", url).with("OUTBOX_TABLE", "Pending")
	db, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer db.Close(t.Context())
	run := func(sql string) {
		_, err := db.Exec(t.Context(), sql)
		require.NoError(t, err)
	}

	require.Contains(t, sh.exits(exitFailed, "relay").stderr, "fencecache outbox table")
	run(`CREATE TABLE prices (tenant text, "ID, really" int, cents int); INSERT INTO prices VALUES ('a:b', 1, 10000)`)
	run(sh.exits(0, "outbox", "table").stdout)
	run(sh.exits(0, "outbox", "trigger", "prices", "--region", "price", "--key", `Tenant, "ID, really"`, "--revision", "cents").stdout)

	type key struct {
		Tenant string
		ID     int
	}
	prices, err := fencecache.NewRegion(site.pod, "price", fencecache.RegionConfig[key, int]{SoftTTL: time.Hour})
	require.NoError(t, err)
	price := func() int {
		cents, err := prices.GetOrLoad(t.Context(), key{"a:b", 1}, func(ctx context.Context, _ key) (cents int, err error) {
			err = db.QueryRow(ctx, "SELECT cents FROM prices").Scan(&cents)
			return cents, err
		})
		assert.NoError(t, err)
		return cents
	}
	require.Equal(t, 10000, price())
	run("UPDATE prices SET cents = 12000")
	require.Equal(t, 10000, price())

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	log, stderr := io.Pipe()
	var stdout strings.Builder
	exited := make(chan int, 1)
	go func() {
		defer stderr.Close()
		a := &app{stdout: &stdout, stderr: stderr, getenv: func(name string) string { return sh.env[name] }}
		exited <- a.run(ctx, []string{"relay", "--json", "--metrics-addr", "127.0.0.1:0", "--floor-ttl", "48h"})
	}()
	line, err := bufio.NewReader(log).ReadBytes('\n')
	require.NoError(t, err)
	go func() { _, _ = io.Copy(io.Discard, log) }()
	var metrics struct{ URL string }
	require.NoError(t, json.Unmarshal(line, &metrics), "%s", line)

	poll.Await(t, "the metrics count the applied row", func() bool {
		answer, err := http.Get(metrics.URL)
		require.NoError(t, err)
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		require.NoError(t, err)
		return regexp.MustCompile(`fencecache_outbox_rows_total\{.*"applied".*\} 1\n`).Match(text)
	})
	entry := jsonOf[inspection](sh, 0, "inspect", "price", `a\:b:1`)
	require.InDelta(t, 48, site.Miniredis.TTL(entry.RedisKey).Hours(), 1)
	require.Equal(t, 12000, price())

	interrupt()
	require.Zero(t, <-exited)
	require.JSONEq(t, `{"stopped": true}`, stdout.String())
}

func TestRelayRefusesBadSettings(t *testing.T) {
	t.Parallel()
	site := newSite(t, testserver.Options{Engine: testserver.Miniredis})
	require.Contains(t, site.exits(exitUsage, "relay").stderr, "FENCECACHE_DATABASE_URL")
	require.Contains(t, site.exits(exitUsage, "relay", "--database-url", "postgres://me:"+podPassword+"@[bad").stderr, "--database-url")
	sh := site.with("DATABASE_URL", testserver.PostgresURL(t))
	require.Contains(t, sh.exits(exitUsage, "relay", "--batch-size", "-1").stderr, "BatchSize")
	require.Contains(t, sh.exits(exitUsage, "relay", "--metrics-addr", "no-port").stderr, "--metrics-addr")
}
