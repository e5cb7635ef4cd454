package conn

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

const (
	bufferBytes = 128 << 10 // of each direction; a smaller one takes more system calls for a pipeline
	ringScale   = 6         // 64 slots, well above maxExchanges

	// A reply that keeps arriving at this many bytes per timeout is large, not late.
	progressBytes = 1 << 20
	// The time allowed for each byte of a large request.
	timePerByte = 20 * time.Nanosecond
)

var errConnectionLost = errors.New("the connection to Redis was closed")

// socket is a rueidis client on exactly one connection. It never reconnects,
// so all its replies and pushes are in one order.
type socket struct {
	client    rueidis.Client
	raw       *countingConn
	deadlines *tasks.Deadlines
	expired   atomic.Bool
	release   func() bool
}

type countingConn struct {
	net.Conn
	read atomic.Int64
}

func (c *countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

// dialSocket connects and authenticates. The socket is cut when ctx ends.
func (p *Pool) dialSocket(ctx context.Context, addr string, option rueidis.ClientOption) (*socket, error) {
	raw, err := dial(ctx, addr, &option)
	if err != nil {
		return nil, err
	}
	s := &socket{raw: &countingConn{Conn: raw}, deadlines: tasks.NewDeadlines(p.group)}
	s.release = context.AfterFunc(ctx, s.cut)

	var used atomic.Bool
	option.DialCtxFn = func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
		if used.Swap(true) {
			return nil, errConnectionLost
		}
		return s.raw, nil
	}
	option.InitAddress = []string{addr}
	option.ForceSingleClient, option.PipelineMultiplex = true, -1
	option.Sentinel, option.Standalone = rueidis.SentinelOption{}, rueidis.StandaloneOption{}
	option.ReplicaOnly, option.DisableAutoPipelining = false, false
	option.DisableRetry, option.ConnLifetime = true, 0
	// No pings and no deadlines: send keeps the time.
	option.Dialer.KeepAlive, option.ConnWriteTimeout = -1, -1
	option.RingScaleEachConn = ringScale
	if option.ReadBufferEachConn == 0 {
		option.ReadBufferEachConn = bufferBytes
	}
	if option.WriteBufferEachConn == 0 {
		option.WriteBufferEachConn = bufferBytes
	}

	if s.client, err = rueidis.NewClient(option); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func dial(ctx context.Context, addr string, option *rueidis.ClientOption) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, option.Dialer.Timeout)
	defer cancel()
	dialer := option.Dialer
	switch {
	case option.DialCtxFn != nil:
		return option.DialCtxFn(ctx, addr, &dialer, option.TLSConfig)
	case option.DialFn != nil:
		return option.DialFn(addr, &dialer, option.TLSConfig)
	case option.TLSConfig != nil:
		return (&tls.Dialer{NetDialer: &dialer, Config: option.TLSConfig}).DialContext(ctx, "tcp", addr)
	}
	return dialer.DialContext(ctx, "tcp", addr)
}

// send runs a pipeline of the given size in bytes, and cuts the connection if
// the replies are late. That is the one way to end a call that rueidis always
// honours, and it leaves no abandoned command queued.
func (s *socket) send(timeout time.Duration, size int, commands ...rueidis.Completed) []rueidis.RedisResult {
	w := &watchdog{socket: s, timeout: timeout, read: s.raw.read.Load()}
	w.due = mono.Now().Add(timeout + time.Duration(size)*timePerByte)
	s.deadlines.Set(&w.Deadline, w.due, w)
	results := s.client.DoMulti(context.Background(), commands...)
	w.done.Store(true)
	s.deadlines.Withdraw(&w.Deadline)
	if s.expired.Load() {
		for i := range results {
			if results[i].NonRedisError() != nil {
				results[i] = rueidis.NewErrorResult(ErrTimeout)
			}
		}
	}
	return results
}

type watchdog struct {
	tasks.Deadline
	socket  *socket
	timeout time.Duration
	read    int64
	due     mono.Time // zero once the first check has run
	done    atomic.Bool
}

// Expire cuts the connection, unless the reply has come or deserves more time.
func (w *watchdog) Expire() {
	if w.done.Load() {
		return
	}
	// A timer that fires late means that this process was paused or starved.
	// The reply may be waiting in the socket, so Redis is not blamed yet.
	late := w.due != 0 && mono.Now().Sub(w.due) > w.timeout/20
	w.due = 0
	if read := w.socket.raw.read.Load(); read-w.read >= progressBytes {
		w.read = read
		w.socket.deadlines.Set(&w.Deadline, mono.Now().Add(w.timeout), w)
		return
	}
	if late {
		w.socket.deadlines.Set(&w.Deadline, mono.Now().Add(w.timeout/4), w)
		return
	}
	w.socket.expired.Store(true)
	w.socket.cut()
}

// cut fails every call in progress.
func (s *socket) cut() {
	conn := s.raw.Conn
	// Closing TLS would first write an alert, which can block for seconds.
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

func (s *socket) close() {
	s.release()
	s.cut()
	if s.client != nil {
		s.client.Close()
	}
}

func (s *socket) command(args ...string) rueidis.Completed {
	return s.client.B().Arbitrary(args...).Build()
}
