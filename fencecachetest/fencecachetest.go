// Package fencecachetest gives a test a working fencecache client, on a Redis
// that runs inside the test's process. It needs no Docker.
//
//	cache := fencecachetest.New(t)
//	products, err := fencecache.NewRegion(cache.Client, "product", config)
//
// The client is the real one and runs the real scripts. The test can move time
// forward, fail and restore Redis, and add pods.
package fencecachetest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/fence"
)

const (
	// patience is long enough that a busy machine is never taken for an outage.
	patience     = 30 * time.Second
	pollInterval = time.Millisecond
)

// TB is the part of [testing.TB] that this package uses.
type TB interface {
	Helper()
	Cleanup(func())
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Option changes a client's config before it is opened.
type Option func(*fencecache.Config)

// Cache is one Redis and the pods that use it. It ends with the test. Tests
// with a Cache each can run in parallel.
type Cache struct {
	// Client is the first pod.
	Client *fencecache.Client

	tb      TB
	server  *server
	log     *testLog
	options []Option

	mu   sync.Mutex
	pods []*fencecache.Client
}

// New starts an empty Redis and opens a client on it. The options apply to every pod.
func New(tb TB, options ...Option) *Cache {
	tb.Helper()
	server, err := startServer()
	if err != nil {
		tb.Fatalf("fencecachetest: starting Redis: %v", err)
	}
	c := &Cache{tb: tb, server: server, log: &testLog{tb: tb}, options: options}
	tb.Cleanup(c.close)
	c.Client = c.NewPod()
	return c
}

// Config is the pods' config, for code that opens its client itself; see [Cache.Adopt].
func (c *Cache) Config() fencecache.Config {
	cfg := fencecache.Config{
		URL: c.server.url, Namespace: "test", Secret: []byte("fencecachetest secret"),
		CommandTimeout: patience, Logger: c.log.logger(),
	}
	for _, option := range c.options {
		option(&cfg)
	}
	return cfg
}

// NewPod opens one more client, which shares nothing with the others but Redis.
// The options apply after those given to [New].
func (c *Cache) NewPod(options ...Option) *fencecache.Client {
	c.tb.Helper()
	cfg := c.Config()
	for _, option := range options {
		option(&cfg)
	}
	client, err := fencecache.Open(context.Background(), cfg)
	if err != nil {
		c.tb.Fatalf("fencecachetest: %v", err)
	}
	c.Adopt(client)
	return client
}

// Adopt makes a pod of a client that was opened from [Cache.Config]: Restore
// waits for it, and it is closed with the test.
func (c *Cache) Adopt(client *fencecache.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pods = append(c.pods, client)
}

// Advance moves Redis's clock forward, on top of the time that really passes.
// Every read that starts afterwards, on any pod, sees the new time. That covers
// soft, hard and negative TTLs, floors, SourceLag, leases and the TTLs of keys.
// It does not cover what a pod times itself: timeouts and ServeDuringOutage.
func (c *Cache) Advance(d time.Duration) {
	c.tb.Helper()
	if d < 0 {
		c.tb.Fatalf("fencecachetest: Advance(%v): time cannot go back", d)
	}
	c.server.advance(d)
	outlastFence()
}

// Fail makes Redis refuse every command until [Cache.Restore]. Reads then go to
// the source, and invalidations fail with [fencecache.ErrNotApplied] and are queued.
// A pod that has several commands under way when it first meets the failure may
// report [fencecache.ErrIndeterminate] instead.
func (c *Cache) Fail() {
	c.server.setFailing(true)
	outlastFence()
}

// Restore ends [Cache.Fail], with the data as it was. It returns once every
// pod uses Redis again and its queued invalidations have taken effect on all pods.
func (c *Cache) Restore() {
	c.tb.Helper()
	c.server.setFailing(false)
	deadline := time.Now().Add(patience)
	// A pod that has yet to read a refusal still looks connected, so the server is asked first.
	for !c.server.refusalsNoticed() || slices.ContainsFunc(c.allPods(), recovering) {
		if time.Now().After(deadline) {
			c.tb.Fatalf("fencecachetest: a pod is not back %v after Restore", patience)
		}
		time.Sleep(pollInterval)
	}
	outlastFence()
}

func recovering(pod *fencecache.Client) bool {
	stats := pod.Stats()
	node := stats.Nodes[0]
	return !errors.Is(node.Err, fencecache.ErrClosed) && (!node.Up || stats.PendingInvalidations > 0)
}

// outlastFence returns when no pod may go by what Redis told it earlier, be that a value or the time.
func outlastFence() { time.Sleep(fence.Wait) }

func (c *Cache) allPods() []*fencecache.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.pods)
}

func (c *Cache) close() {
	c.server.setFailing(false) // or each pod would spend a second on its queue
	for _, pod := range c.allPods() {
		if err := pod.Close(); err != nil {
			c.tb.Logf("fencecachetest: %v", err)
		}
	}
	c.log.end()
	c.server.redis.Close()
}
