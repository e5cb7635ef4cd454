// Package proxy puts a network that can fail between one client and its servers.
package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/redis/rueidis"
	"github.com/rs/zerolog"
)

// Network is a toxiproxy in front of each server. One condition at a time
// applies to all their connections, old and new.
type Network struct {
	// Routes lead through the proxies.
	Routes Routes

	proxies   []*toxiproxy.Proxy
	condition atomic.Pointer[condition]
}

// Routes maps a server's address to its proxy's.
type Routes map[string]string

// Apply makes a client dial the proxies, without TLS. It fits fencecache.Config.Rueidis.
func (r Routes) Apply(option *rueidis.ClientOption) {
	option.DialCtxFn = func(ctx context.Context, addr string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
		via, ok := r[addr]
		if !ok {
			return nil, fmt.Errorf("no proxy leads to %s", addr)
		}
		return dialer.DialContext(ctx, "tcp", via)
	}
}

// Start returns a healthy network, which the caller must Close.
func Start(addrs []string) (*Network, error) {
	n := &Network{Routes: Routes{}}
	n.condition.Store(&condition{over: make(chan struct{})})
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	for _, addr := range addrs {
		p := toxiproxy.NewProxy(server, addr, "127.0.0.1:0", addr)
		if err := n.start(p); err != nil {
			n.Close()
			return nil, fmt.Errorf("proxy for %s: %w", addr, err)
		}
		n.proxies, n.Routes[addr] = append(n.proxies, p), p.Listen
	}
	return n, nil
}

func (n *Network) start(p *toxiproxy.Proxy) error {
	for _, stream := range []string{"upstream", "downstream"} {
		added, err := p.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "stream": %q}`, gateType, stream)))
		if err != nil {
			return err
		}
		added.Toxic = &gate{condition: &n.condition, replies: stream == "downstream"}
	}
	return p.Start()
}

// Delay makes replies and pushes late.
func (n *Network) Delay(by time.Duration) { n.set(condition{delay: by}) }

// DropReplies lets commands through and loses what comes back. A connection
// that has lost something is closed when it next has a reply to deliver.
func (n *Network) DropReplies() { n.set(condition{dropReplies: true}) }

// Partition holds everything back in both directions. As with TCP, what was
// sent meanwhile arrives once the partition ends.
func (n *Network) Partition() { n.set(condition{partitioned: true}) }

// Heal ends the present condition.
func (n *Network) Heal() { n.set(condition{}) }

func (n *Network) set(next condition) {
	next.over = make(chan struct{})
	close(n.condition.Swap(&next).over)
}

// Close cuts every connection and stops listening.
func (n *Network) Close() {
	n.Heal()
	for _, p := range n.proxies {
		p.Stop()
	}
}
