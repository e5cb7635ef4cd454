package testserver

import (
	"context"
	"fmt"
	"time"
)

const (
	pollInterval   = 20 * time.Millisecond
	attemptTimeout = 3 * time.Second
	settleTimeout  = 30 * time.Second
)

// poll calls check until it succeeds. On giving up it returns the last complaint that the deadline did not cause.
func poll(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var last error
	for {
		attemptCtx, cancelAttempt := context.WithTimeout(ctx, attemptTimeout)
		err := check(attemptCtx)
		cancelAttempt()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), last)
		case <-time.After(pollInterval):
		}
	}
}
