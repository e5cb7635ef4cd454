package conn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/mono"
)

const (
	bufferBytes = 128 << 10 // of each direction; a smaller one takes more system calls for a pipeline
	ringScale   = 6         // 64 slots, well above maxExchanges

	// A reply that keeps arriving at this many bytes per timeout is large, not late.
	progressBytes = 1 << 20
	// A timer that fires timeout/lateTimer late means that this process was paused or starved.
	// The reply may be waiting in the socket, so Redis gets timeout/afterPause more.
	lateTimer, afterPause = 20, 4
	// The time allowed for each byte of a large request.
	timePerByte = 20 * time.Nanosecond
)

var errConnectionLost = errors.New("the connection to Redis was closed")

// socket is a rueidis client on exactly one connection. It never reconnects,
// so all its replies and pushes are in one order.
type socket struct {
	client  rueidis.Client
	raw     *countingConn
	expired atomic.Bool
	release func() bool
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
func dialSocket(ctx context.Context, addr string, option rueidis.ClientOption) (*socket, error) {
	raw, err := dial(ctx, addr, &option)
	if err != nil {
		return nil, err
	}
	s := &socket{raw: &countingConn{Conn: raw}}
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
	option.ReadBufferEachConn, option.WriteBufferEachConn = cmp.Or(option.ReadBufferEachConn, bufferBytes), cmp.Or(option.WriteBufferEachConn, bufferBytes)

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
	var done atomic.Bool
	patience, read := timeout+time.Duration(size)*timePerByte, s.raw.read.Load()
	due := mono.Now().Add(patience)
	watchdog := time.AfterFunc(patience, func() { s.expire(&done, timeout, due, read) })
	results := s.client.DoMulti(context.Background(), commands...)
	done.Store(true)
	watchdog.Stop()
	if s.expired.Load() {
		for i := range results {
			if results[i].NonRedisError() != nil {
				results[i] = rueidis.NewErrorResult(ErrTimeout)
			}
		}
	}
	return results
}

// expire cuts the connection, unless the replies have come or deserve more time.
func (s *socket) expire(done *atomic.Bool, timeout time.Duration, due mono.Time, read int64) {
	more := time.Duration(0)
	if now := s.raw.read.Load(); now-read >= progressBytes {
		more, read = timeout, now
	} else if due != 0 && mono.Now().Sub(due) > timeout/lateTimer {
		more = timeout / afterPause
	}
	switch {
	case done.Load():
	case more > 0:
		time.AfterFunc(more, func() { s.expire(done, timeout, 0, read) })
	default:
		s.expired.Store(true)
		s.cut()
	}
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
