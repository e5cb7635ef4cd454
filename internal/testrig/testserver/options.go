package testserver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

// Engine is a server implementation.
type Engine string

// The engines. Miniredis runs in this process and needs no Docker.
const (
	Redis7    Engine = "redis7"
	Redis8    Engine = "redis8"
	Valkey8   Engine = "valkey8"
	Miniredis Engine = "miniredis"
)

// Topology is the arrangement of a deployment's nodes.
type Topology string

// The topologies. Cluster and Sentinel take a node for failed after one second.
const (
	Standalone Topology = "standalone"
	Cluster    Topology = "cluster"  // 3 primaries, each with a replica
	Sentinel   Topology = "sentinel" // a primary, a replica and 3 sentinels, which ask for no password
)

// Options describes a deployment. The zero value is a standalone Redis 7.
type Options struct {
	Engine   Engine
	Topology Topology

	// TLS puts every connection on TLS, under a certificate made for this deployment.
	TLS bool
	// Password is required of the account in Deployment.URL.
	Password string
	// ACL makes that account the one in testdata/fencecache.acl, for namespaces that begin with "test:",
	// and switches the default account off.
	ACL bool
	// DenyTracking takes CLIENT TRACKING from that account.
	DenyTracking bool
	// DenyInfo takes INFO from that account, in scripts too.
	DenyInfo bool

	// Args go on the command line of every node that holds data, as in {"--maxmemory", "8mb"}.
	Args []string
	// HostNetwork takes Docker's port proxy out of the path. That proxy adds latency, and accepts and then closes
	// a connection that a dead node would refuse. It is ignored except on Linux.
	HostNetwork bool
	// StockSentinelTimers leaves the sentinels polling at their usual pace, for measuring a failover.
	// Without it they poll every 250 ms, so that tests need not wait.
	StockSentinelTimers bool
}

func (o Options) withDefaults() Options {
	o.Engine = cmp.Or(o.Engine, Redis7)
	o.Topology = cmp.Or(o.Topology, Standalone)
	if o.ACL {
		o.Password = cmp.Or(o.Password, "fencecache-test-password")
	}
	return o
}

func (o Options) validate() error {
	if o.Engine == Miniredis {
		if o.Topology != Standalone || o.ACL || o.DenyInfo || len(o.Args) > 0 {
			return errors.New("miniredis is standalone, and has no ACL, DenyInfo or Args")
		}
		return nil
	}
	if _, ok := engines[o.Engine]; !ok {
		return fmt.Errorf("unknown Engine %q", o.Engine)
	}
	if _, ok := topologies[o.Topology]; !ok {
		return fmt.Errorf("unknown Topology %q", o.Topology)
	}
	return nil
}

// image is a Docker image that a variable can replace.
type image struct{ variable, official string }

func (i image) name() string { return cmp.Or(os.Getenv(i.variable), i.official) }

var engines = map[Engine]struct {
	image  image
	binary string
}{
	Redis7:  {image{"FENCECACHE_TEST_REDIS7_IMAGE", "redis:7.0"}, "redis-server"},
	Redis8:  {image{"FENCECACHE_TEST_REDIS8_IMAGE", "redis:8"}, "redis-server"},
	Valkey8: {image{"FENCECACHE_TEST_VALKEY8_IMAGE", "valkey/valkey:8"}, "valkey-server"},
}
