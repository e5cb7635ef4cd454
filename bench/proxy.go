package main

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"time"
)

// A proxy on loopback adds a delay to each round trip, without limiting how many are under way.
// Replies take all of the delay, because an idle Go process cannot sleep for less than a millisecond.
type proxy struct {
	url   string
	delay time.Duration
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

func startProxy(serverURL string, delay time.Duration) (*proxy, error) {
	opt, err := parseURL(serverURL)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address.Host = listener.Addr().String()
	ctx, stop := context.WithCancel(background)
	context.AfterFunc(ctx, func() { listener.Close() })
	p := &proxy{url: address.String(), delay: delay, stop: stop}
	p.tasks.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.tasks.Go(func() { p.relay(ctx, client, opt.InitAddress[0]) })
		}
	})
	return p, nil
}

func (p *proxy) close() {
	p.stop()
	p.tasks.Wait()
}

type heldReply struct {
	data []byte
	due  time.Duration
}

func (p *proxy) relay(ctx context.Context, client net.Conn, serverAddr string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", serverAddr)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { server.Close(); client.Close() })()
	p.tasks.Go(func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	})
	held := make(chan heldReply, 1024)
	p.tasks.Go(func() {
		defer close(held)
		// Replies are cut from a large block, to keep the proxy out of the count of allocations.
		var block []byte
		for {
			if len(block) < 16<<10 {
				block = make([]byte, 64<<10)
			}
			n, err := server.Read(block)
			if err != nil {
				return
			}
			held <- heldReply{block[:n], now() + p.delay}
			block = block[n:]
		}
	})
	for reply := range held {
		time.Sleep(reply.due - now())
		// A client that has gone ends the copy above, and with it this loop.
		_, _ = client.Write(reply.data)
	}
}
