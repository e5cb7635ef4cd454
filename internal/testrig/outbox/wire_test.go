package outbox_test

import (
	"bytes"
	"context"
	"net"

	"github.com/jackc/pgx/v5/pgxpool"
)

// tappedConn hands each message that holds marker to intercept, in place of sending it.
type tappedConn struct {
	net.Conn
	marker    []byte
	intercept func(conn net.Conn, message []byte) (int, error)
}

func (c tappedConn) Write(message []byte) (int, error) {
	if bytes.Contains(message, c.marker) {
		return c.intercept(c.Conn, message)
	}
	return c.Conn.Write(message)
}

// tapped is a pool on the world's database that fails at a chosen statement.
func (w *world) tapped(marker string, intercept func(net.Conn, []byte) (int, error)) *pgxpool.Pool {
	return w.connect(func(cfg *pgxpool.Config) {
		cfg.ConnConfig.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return tappedConn{conn, []byte(marker), intercept}, nil
		}
	})
}

// loseRequest breaks the connection before the server has the message.
func loseRequest(conn net.Conn, message []byte) (int, error) { return len(message), conn.Close() }

// loseAnswer breaks the connection after the server has acted on the message.
func loseAnswer(conn net.Conn, message []byte) (int, error) {
	if n, err := conn.Write(message); err != nil {
		return n, err
	}
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return len(message), err
	}
	return len(message), conn.Close()
}
