// Package doctor checks that a deployment can keep the cache's promise. It
// writes only keys of its own, which expire, and removes them.
package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/nonce"
)

// Status is how a check came out.
type Status string

// The statuses. Warn means that the cache works, but less well than it could.
const (
	OK   Status = "ok"
	Skip Status = "skip"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Remedy is set unless the status is OK.
	Remedy string `json:"remedy,omitempty"`
	// Nodes are those that the finding is about, if it is not about all.
	Nodes []string `json:"nodes,omitempty"`
}

func found(status Status, remedy, format string, args ...any) Finding {
	return Finding{Status: status, Detail: fmt.Sprintf(format, args...), Remedy: remedy}
}

func ok(format string, args ...any) Finding { return found(OK, "", format, args...) }

func unchecked(err error) Finding {
	return found(Skip, "Cure the other findings, and run doctor again.", "not checked: %s", inspect.Explain(err))
}

type doctor struct {
	*inspect.Session
	// scratch names this run's keys. No region of a user can have a '#'.
	scratch string
}

// node is a primary, with a connection of the doctor's own.
type node struct {
	conn.NodeStatus
	inspect.Node
}

type nodeCheck struct {
	name string
	run  func(context.Context, node) Finding
	// inService marks a check that needs a node which the library can use.
	inService bool
}

// Run returns the findings, the same one on several nodes as one.
func Run(ctx context.Context, s *inspect.Session) []Finding {
	d := &doctor{Session: s, scratch: "#doctor-" + nonce.New()}
	checks := []nodeCheck{
		{"version", d.version, false},
		{"acl", d.acl, false},
		{"scripts", d.scripts, true},
		{"tracking", d.tracking, true},
		{"eviction", d.eviction, false},
		{"round trip", d.roundTrip, true},
	}
	nodes := s.Pool.Nodes()
	var secret []Finding
	if s.Reachable() == nil {
		secret = named("secret", d.secret(ctx))
	}
	byCheck := make([][]Finding, len(checks))
	for _, status := range nodes {
		// A node that cannot be visited is not up either, which the topology tells.
		_ = s.Visit(ctx, status.Addr, func(client inspect.Node) error {
			for i, check := range checks {
				if status.Up || !check.inService {
					byCheck[i] = gather(byCheck[i], check.run(ctx, node{status, client}), status.Addr)
				}
			}
			return nil
		})
	}

	findings := named("topology", d.topology(nodes)...)
	for i, check := range checks {
		findings = append(findings, named(check.name, byCheck[i]...)...)
	}
	findings = append(findings, secret...)
	for i := range findings {
		if len(findings[i].Nodes) == len(nodes) {
			findings[i].Nodes = nil
		}
	}
	return findings
}

func gather(findings []Finding, f Finding, addr string) []Finding {
	at := slices.IndexFunc(findings, func(other Finding) bool { return other.Detail == f.Detail })
	if at < 0 {
		at, findings = len(findings), append(findings, f)
	}
	findings[at].Nodes = append(findings[at].Nodes, addr)
	return findings
}

func named(check string, findings ...Finding) []Finding {
	for i := range findings {
		findings[i].Check = check
	}
	return findings
}

func (d *doctor) topology(nodes []conn.NodeStatus) (findings []Finding) {
	var addrs []string
	for _, n := range nodes {
		addrs = append(addrs, n.Addr)
		if !n.Up {
			err := n.Err
			if err == nil { // still connecting
				err = conn.ErrTimeout
			}
			findings = gather(findings, found(Fail, connectionRemedy(err), "%s", inspect.Explain(err)), n.Addr)
		}
	}
	if len(findings) > 0 {
		return findings
	}
	if _, served := d.shardOn(""); served {
		return []Finding{found(Fail, "Assign all slots, as with redis-cli --cluster fix.", "some slots have no primary")}
	}
	if len(addrs) == 1 {
		return []Finding{ok("%s, with the primary %s", d.Pool.Topology(), addrs[0])}
	}
	return []Finding{ok("%s, with the primaries %s", d.Pool.Topology(), strings.Join(addrs, ", "))}
}

func connectionRemedy(err error) string {
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(err.Error(), word) })
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return "Give the server's authority with --ca-file, and use a host name that its certificate lists."
	case says("WRONGPASS", "NOAUTH", "invalid password"):
		return "Correct the user and password in the URL; percent-encode special characters."
	case says("NOPERM", "can't run this command", "ACL failure"):
		return "Give the account what the acl finding lists."
	case says("READONLY"):
		return "Point the URL at the primary, or at a Sentinel with ?master_set=NAME."
	case says("master_set", "No such master"):
		return "Name a Sentinel and its primary's set in the URL: redis://host:26379?master_set=NAME."
	}
	return "Check the host and port, that Redis is running and reachable from here, and whether it wants rediss:// (TLS)."
}
