package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

const adminTimeout = time.Minute

// A server is the Redis deployment under test.
type server struct {
	url, description string
	admin            rueidis.Client
	primaries        []rueidis.Client
	// own is nil for the user's server.
	own *testserver.Deployment
	// polls is the number of INFO commands sent so far, which are not the entrants'.
	polls float64
}

func startServer(engine testserver.Engine, topology testserver.Topology) (*server, error) {
	ctx, cancel := context.WithTimeout(background, 5*time.Minute)
	defer cancel()
	own, err := testserver.Start(ctx, testserver.Options{Engine: engine, Topology: topology, HostNetwork: true})
	if err != nil {
		return nil, fmt.Errorf("%w (without Docker, name a server with -url)", err)
	}
	s, err := dialServer(own.URL)
	if err != nil {
		return nil, errors.Join(err, own.Close())
	}
	s.own = own
	return s, nil
}

func dialServer(url string) (*server, error) {
	admin, err := dial(url)
	if err != nil {
		return nil, err
	}
	s := &server{url: url, admin: admin}
	for _, node := range admin.Nodes() {
		fields, err := info(node)
		if err != nil {
			admin.Close()
			return nil, err
		}
		if fields["role"] == "master" {
			s.primaries = append(s.primaries, node)
			version := cmp.Or(fields["valkey_version"], fields["redis_version"])
			s.description = fmt.Sprintf("%s %s, %s", cmp.Or(fields["server_name"], "redis"), version, admin.Mode())
		}
	}
	if len(s.primaries) == 0 {
		admin.Close()
		return nil, errors.New("the server is not a primary")
	}
	return s, nil
}

func parseURL(url string) (rueidis.ClientOption, error) {
	opt, err := rueidis.ParseURL(url)
	if err != nil {
		// The cause is left out, since it can quote the password.
		return opt, errors.New("-url must look like redis://[user:password@]host[:port][/db]")
	}
	return opt, nil
}

func dial(url string) (rueidis.Client, error) {
	opt, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	// With retries, a read from a server that has gone would never return.
	opt.DisableCache, opt.DisableRetry = true, true
	return rueidis.NewClient(opt)
}

func (s *server) close() {
	s.admin.Close()
	if s.own != nil {
		_ = s.own.Close()
	}
}

func (s *server) cluster() bool { return s.admin.Mode() == rueidis.ClientModeCluster }

func (s *server) proxiable() bool {
	return s.admin.Mode() == rueidis.ClientModeStandalone && strings.HasPrefix(s.url, "redis://")
}

func info(node rueidis.Client) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(background, adminTimeout)
	defer cancel()
	text, err := node.Do(ctx, node.B().Info().Section("all").Build()).ToString()
	if err != nil {
		return nil, fmt.Errorf("INFO: %w", err)
	}
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	return fields, nil
}

// usage is summed over the primaries, and includes any other clients of theirs.
type usage struct {
	// cpu is in nanoseconds.
	cpu float64
	// commands include the ones that scripts call.
	commands float64
	lookups  float64
	// memory leaves out the clients' buffers.
	memory float64
}

func (s *server) usage() (usage, error) {
	u := usage{commands: -s.polls}
	for _, node := range s.primaries {
		fields, err := info(node)
		if err != nil {
			return u, err
		}
		s.polls++
		number := func(name string) float64 {
			n, _ := strconv.ParseFloat(fields[name], 64)
			return n
		}
		u.cpu += (number("used_cpu_sys") + number("used_cpu_user")) * float64(time.Second)
		u.commands += number("total_commands_processed")
		// rueidisaside sends a PTTL with each GET, which counts as a second lookup.
		var ttlLookups float64
		_, _ = fmt.Sscanf(fields["cmdstat_pttl"], "calls=%g", &ttlLookups)
		u.lookups += number("keyspace_hits") + number("keyspace_misses") - ttlLookups
		u.memory += number("used_memory") - number("mem_clients_normal")
	}
	return u, nil
}

func (s *server) ping(int) (int64, error) {
	return 0, s.primaries[0].Do(background, s.admin.B().Ping().Build()).Error()
}

// clear removes the keys under prefix. Only a server that this process started is flushed.
func (s *server) clear(prefix string) error {
	ctx, cancel := context.WithTimeout(background, adminTimeout)
	defer cancel()
	var errs []error
	for _, node := range s.primaries {
		if s.own != nil {
			errs = append(errs, node.Do(ctx, node.B().Flushall().Sync().Build()).Error())
		} else {
			errs = append(errs, s.deleteMatches(ctx, node, prefix+":*"))
		}
	}
	return errors.Join(errs...)
}

func (s *server) deleteMatches(ctx context.Context, node rueidis.Client, pattern string) error {
	for cursor := uint64(0); ; {
		page, err := node.Do(ctx, node.B().Scan().Cursor(cursor).Match(pattern).Count(1000).Build()).AsScanEntry()
		if err != nil {
			return fmt.Errorf("SCAN: %w", err)
		}
		for _, err := range rueidis.MDel(s.admin, ctx, page.Elements) {
			if err != nil {
				return fmt.Errorf("DEL: %w", err)
			}
		}
		if cursor = page.Cursor; cursor == 0 {
			return nil
		}
	}
}
