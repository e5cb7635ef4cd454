package fencecachetest

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	resp "github.com/alicebob/miniredis/v2/server"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

// podName tells the pods' connections from any other that a test opens.
const podName = "fencecachetest"

// server is miniredis with a clock that can jump and a switch that fails it.
// It fails by refusing commands, so it never has to get its port back.
type server struct {
	redis   *miniredis.Miniredis
	url     string
	started time.Time

	mu      sync.Mutex
	ahead   time.Duration
	failing bool
	// A script's commands come from peers of their own. Those are not listed,
	// so a script that has begun runs to its end, as in Redis.
	connections map[*resp.Peer]*connection
}

type connection struct{ ofPod, refused bool }

func startServer() (*server, error) {
	redis, err := miniredis.Run()
	if err != nil {
		return nil, err
	}
	s := &server{
		redis: redis, url: "redis://" + redis.Addr() + "?client_name=" + podName,
		started: time.Now(), connections: map[*resp.Peer]*connection{},
	}
	redis.Server().SetPreHook(s.intercept)
	return s, nil
}

// intercept reports whether it has answered the command.
func (s *server) intercept(peer *resp.Peer, command string, args ...string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if command == "HELLO" && s.connections[peer] == nil {
		s.connections[peer] = &connection{ofPod: slices.Contains(args, podName)}
		peer.OnDisconnect(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.connections, peer)
		})
	}
	if c := s.connections[peer]; c != nil && s.failing {
		// LOADING makes a pod hang up. Its fleet check runs beside each
		// invalidation, which a hang-up would now and then leave indeterminate.
		code := "ERR"
		if !slices.ContainsFunc(args, isFleetKey) {
			code, c.refused = "LOADING", true
		}
		peer.WriteError(code + " Redis is down until fencecachetest's Restore")
		return true
	}
	if command != "TIME" {
		return false
	}
	// Miniredis's own SetTime would stop the clock, while the pods take it to be running.
	now := s.started.Add(time.Since(s.started)).Add(s.ahead)
	peer.WriteStrings([]string{strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond() / 1000)})
	return true
}

var fleetSuffix = keys.Fleet("")

func isFleetKey(arg string) bool { return strings.HasSuffix(arg, fleetSuffix) }

func (s *server) advance(d time.Duration) {
	s.mu.Lock()
	s.ahead += d
	s.mu.Unlock()
	s.redis.FastForward(d)
}

func (s *server) setFailing(failing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failing = failing
}

// refusalsNoticed reports whether the pods have hung up every connection that was refused a command.
func (s *server) refusalsNoticed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.connections {
		if c.ofPod && c.refused {
			return false
		}
	}
	return true
}
