package testserver

import (
	"context"
	"crypto/tls"

	"github.com/alicebob/miniredis/v2"
)

func (d *Deployment) launchMiniredis(ctx context.Context, port int) error {
	d.Miniredis = miniredis.NewMiniRedis()
	d.Miniredis.ClockTTL(true)
	login := account{password: d.Options.Password}
	if login.password != "" {
		d.Miniredis.RequireAuth(login.password)
	}

	proc := &miniredisProcess{server: d.Miniredis, addr: address(port)}
	if d.cert != nil {
		proc.tls = d.cert.serverConfig()
	}
	node := d.newNode(port, proc, login)
	d.nodes = append(d.nodes, node)
	d.onClose(func() error { return node.Kill(context.WithoutCancel(ctx)) })
	return node.Start(ctx)
}

// miniredisProcess freezes miniredis by holding the lock that its commands take.
type miniredisProcess struct {
	server *miniredis.Miniredis
	addr   string
	tls    *tls.Config
	frozen bool
}

func (p *miniredisProcess) start(context.Context) error {
	if p.tls != nil {
		return p.server.StartAddrTLS(p.addr, p.tls)
	}
	return p.server.StartAddr(p.addr)
}

func (p *miniredisProcess) kill(ctx context.Context) error {
	err := p.thaw(ctx)
	p.server.Close()
	return err
}

func (p *miniredisProcess) freeze(context.Context) error {
	p.server.Lock()
	p.frozen = true
	return nil
}

func (p *miniredisProcess) thaw(context.Context) error {
	if p.frozen {
		p.frozen = false
		p.server.Unlock()
	}
	return nil
}
