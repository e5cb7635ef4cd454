package conformance

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"sync"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache"
)

var errGateCut = errors.New("the gate is cut")

// gate is the network between one pod and every node. It sits above TLS, so it
// sees plain commands. Pass its install method to env.pod or env.products.
type gate struct {
	mu       sync.Mutex
	conns    map[*gateConn]bool
	isCut    bool
	dropping bool
	hold     *gateHold
	tap      *bytes.Buffer
}

// gateHold keeps replies from the pod until it is released.
type gateHold struct {
	// caught is closed once a reply is being held, so Redis has run its command.
	caught chan struct{}

	// trigger is the text in a request from which on its connection is held; empty for all connections.
	trigger  string
	released chan struct{}
	catch    func()
	release  func()
}

func newGate() *gate { return &gate{conns: map[*gateConn]bool{}} }

// install routes a pod's connections through the gate.
func (g *gate) install(cfg *fencecache.Config) {
	earlier := cfg.Rueidis
	cfg.Rueidis = func(o *rueidis.ClientOption) {
		if earlier != nil {
			earlier(o)
		}
		o.DialCtxFn = g.dial
	}
}

// cut closes the pod's connections and refuses new ones.
func (g *gate) cut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isCut = true
	for c := range g.conns {
		_ = c.tcp.Close()
	}
}

// dropReplies lets commands reach Redis, and breaks each connection in place of its next reply, held or not.
func (g *gate) dropReplies() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dropping = true
}

// holdReplies lets commands reach Redis, and keeps back replies and pushes.
// To the pod, Redis hangs.
func (g *gate) holdReplies() *gateHold { return g.holdRepliesTo("") }

// holdRepliesTo holds only the connections that go on to send text. Such a reply
// counts as received by a goroutine that is slow to run, so closing the connection does not lose it.
func (g *gate) holdRepliesTo(text string) *gateHold {
	h := &gateHold{trigger: text, caught: make(chan struct{}), released: make(chan struct{})}
	h.catch = sync.OnceFunc(func() { close(h.caught) })
	h.release = sync.OnceFunc(func() { close(h.released) })
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hold = h
	return h
}

// reconnect undoes cut and dropReplies, and leaves a hold in place.
func (g *gate) reconnect() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isCut, g.dropping = false, false
}

// restore undoes every fault, and delivers the replies that are held.
func (g *gate) restore() {
	g.reconnect()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hold != nil {
		g.hold.release()
	}
}

// sentDuring returns what the pod wrote to Redis while fn ran.
func (g *gate) sentDuring(fn func()) string {
	g.mu.Lock()
	g.tap = new(bytes.Buffer)
	g.mu.Unlock()
	fn()
	g.mu.Lock()
	defer g.mu.Unlock()
	sent := g.tap.String()
	g.tap = nil
	return sent
}

// countSent counts text in what the pod has written so far. It is for use within sentDuring.
func (g *gate) countSent(text string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Count(g.tap.String(), text)
}

func (g *gate) dial(ctx context.Context, addr string, dialer *net.Dialer, secure *tls.Config) (net.Conn, error) {
	c := &gateConn{gate: g, closed: make(chan struct{})}
	var err error
	if secure == nil {
		c.Conn, err = dialer.DialContext(ctx, "tcp", addr)
	} else {
		c.Conn, err = (&tls.Dialer{NetDialer: dialer, Config: secure}).DialContext(ctx, "tcp", addr)
	}
	if err != nil {
		return nil, err
	}
	c.tcp = c.Conn
	if wrapped, ok := c.Conn.(*tls.Conn); ok {
		c.tcp = wrapped.NetConn()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isCut {
		_ = c.tcp.Close()
		return nil, errGateCut
	}
	g.conns[c] = true
	return c, nil
}

type gateConn struct {
	net.Conn
	tcp       net.Conn
	gate      *gate
	closed    chan struct{}
	triggered *gateHold // guarded by gate.mu
}

func (c *gateConn) Write(p []byte) (int, error) {
	g := c.gate
	g.mu.Lock()
	if g.tap != nil {
		g.tap.Write(p)
	}
	if h := g.hold; h != nil && h.trigger != "" && bytes.Contains(p, []byte(h.trigger)) {
		c.triggered = h
	}
	g.mu.Unlock()
	return c.Conn.Write(p)
}

func (c *gateConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 0 {
		return n, err
	}
	g := c.gate
	g.mu.Lock()
	hold, triggered := g.hold, c.triggered
	g.mu.Unlock()
	switch {
	case triggered != nil:
		triggered.catch()
		<-triggered.released
	case hold != nil && hold.trigger == "":
		hold.catch()
		select {
		case <-hold.released:
		case <-c.closed:
			select {
			case <-hold.released:
			default:
				return 0, net.ErrClosed
			}
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.dropping {
		_ = c.tcp.Close()
		return 0, errGateCut
	}
	return n, err
}

func (c *gateConn) Close() error {
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	if c.gate.conns[c] {
		delete(c.gate.conns, c)
		close(c.closed)
	}
	return c.tcp.Close()
}
