package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fencecache/fencecache/internal/lib/tasks"
)

const (
	// A connection that is quiet for this long is tested, and has as long again to answer.
	listenCheck = 5 * time.Second
	listenPause = 500 * time.Millisecond
)

// keepListening only shortens the wait: polling finds every row without it.
func (r *relay) keepListening(ctx context.Context) {
	for {
		err := r.listen(ctx)
		if ctx.Err() != nil {
			return
		}
		r.listenLog.Do(func() {
			r.log.WarnContext(ctx, "fencecache: the outbox relay has no LISTEN connection, and polls meanwhile", "error", err)
		})
		tasks.Sleep(ctx, listenPause)
	}
}

func (r *relay) listen(ctx context.Context) error {
	conn, err := r.subscribe(ctx)
	if err != nil {
		return err
	}
	defer hangUp(ctx, conn)
	r.listening.Store(true)
	defer r.listening.Store(false)

	tasks.Signal(r.wake) // for what was committed while nobody listened
	for err == nil {
		err = r.awaitNotification(ctx, conn)
	}
	return err
}

func (r *relay) subscribe(ctx context.Context) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, listenCheck)
	defer cancel()
	pooled, err := r.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	conn := pooled.Hijack()
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		hangUp(ctx, conn)
		return nil, err
	}
	return conn, nil
}

func (r *relay) awaitNotification(ctx context.Context, conn *pgx.Conn) error {
	quiet, cancel := context.WithTimeout(ctx, listenCheck)
	defer cancel()
	notification, err := conn.WaitForNotification(quiet)
	if err != nil && quiet.Err() != nil {
		answer, cancel := context.WithTimeout(ctx, listenCheck)
		defer cancel()
		return conn.Ping(answer)
	}
	// With an OnNotification of the user's own, pgx returns nil in its place.
	if err == nil && (notification == nil || notification.Payload == r.client.Namespace()) {
		tasks.Signal(r.wake)
	}
	return err
}

func hangUp(ctx context.Context, conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}
