package testserver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// Deployment is a running set of nodes. Its fields are read-only.
type Deployment struct {
	// Options are the ones it was started with, defaults filled in.
	Options Options
	// URL connects a client, in the form of rueidis.ParseURL and with the credentials that it needs.
	URL string
	// TLSConfig trusts the nodes' certificate, and CAFile holds it as PEM. Both are set only with Options.TLS.
	TLSConfig *tls.Config
	CAFile    string
	// Miniredis is set only for that engine. Its methods block while the node is frozen.
	Miniredis *miniredis.Miniredis

	topology  topology
	nodes     []*Node
	sentinels []*Node
	container *container
	cert      *certificate

	// promotedAt is when WaitPromoted last succeeded.
	promotedAt atomic.Pointer[time.Time]

	closers   []func() error
	closeOnce sync.Once
}

// Start returns a deployment once it is healthy. The caller must Close it; ctx covers only the start.
// On a machine that cannot run it the error is ErrUnavailable.
func Start(ctx context.Context, opts Options) (*Deployment, error) {
	opts = opts.withDefaults()
	d := &Deployment{Options: opts, topology: topologies[opts.Topology]}
	if err := d.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", d, d.Explain(ctx, err)), d.Close())
	}
	return d, nil
}

// Explain adds the end of each server's log to err.
func (d *Deployment) Explain(ctx context.Context, err error) error {
	if d.container == nil {
		return err
	}
	return d.container.explain(ctx, err)
}

func (d *Deployment) start(ctx context.Context) error {
	if err := d.Options.validate(); err != nil {
		return err
	}
	block, err := reservePorts(ctx)
	if err != nil {
		return err
	}
	d.onClose(block.release)
	if d.Options.TLS {
		if err := d.setUpTLS(); err != nil {
			return fmt.Errorf("make a certificate: %w", err)
		}
	}

	ports := block.first(d.topology.size())
	if d.Options.Engine == Miniredis {
		err = d.launchMiniredis(ctx, ports[0])
	} else {
		err = d.launchContainer(ctx, ports)
	}
	if err != nil {
		return err
	}
	d.URL = d.clientURL()
	return d.WaitHealthy(ctx)
}

func (d *Deployment) clientURL() string {
	u := url.URL{Scheme: "redis", Host: d.nodes[0].Addr}
	if d.Options.TLS {
		u.Scheme = "rediss"
	}
	if login := d.Options.clientAccount(); login.password != "" {
		u.User = url.UserPassword(login.user, login.password)
	}
	if len(d.sentinels) > 0 {
		u.Host = d.sentinels[0].Addr
		for _, sentinel := range d.sentinels[1:] {
			u.RawQuery += "addr=" + sentinel.Addr + "&"
		}
		u.RawQuery += "master_set=" + MasterSet
	}
	return u.String()
}

// String names the engine and topology, as in "redis7/cluster".
func (d *Deployment) String() string {
	return string(d.Options.Engine) + "/" + string(d.Options.Topology)
}

// Nodes returns the nodes that hold data, whatever their state. The ones that began as primaries come first.
func (d *Deployment) Nodes() []*Node { return slices.Clone(d.nodes) }

// Sentinels returns the sentinel processes, if any.
func (d *Deployment) Sentinels() []*Node { return slices.Clone(d.sentinels) }

// Addrs returns every address that a client may dial, the sentinels' included.
func (d *Deployment) Addrs() []string {
	var addrs []string
	for _, node := range d.all() {
		addrs = append(addrs, node.Addr)
	}
	return addrs
}

func (d *Deployment) all() []*Node { return slices.Concat(d.nodes, d.sentinels) }

// Close ends every node and frees the ports. Later calls do nothing.
func (d *Deployment) Close() (err error) {
	d.closeOnce.Do(func() {
		for _, closer := range slices.Backward(d.closers) {
			err = errors.Join(err, closer())
		}
	})
	return err
}

func (d *Deployment) onClose(closer func() error) { d.closers = append(d.closers, closer) }
