// Package poll waits for states that give no signal. Unlike testify's Eventually, it checks on the caller's goroutine,
// so a check may use require.
package poll

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

// Patience tells "happens" from "never happens" on a busy machine.
const Patience = 30 * time.Second

// checkTimeout keeps one check that hangs, on a frozen server say, from using up the whole wait.
const checkTimeout = 3 * time.Second

// The pause between checks is a share of the time waited so far, so that a short wait ends promptly and a long one
// costs little CPU.
const (
	pausesPerWait = 50
	shortestPause = 2 * time.Millisecond
	longestPause  = 20 * time.Millisecond
)

// Until calls check until it succeeds. On giving up it returns the last complaint that the deadline did not cause.
func Until(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var last error
	for began := time.Now(); ; {
		checkCtx, cancelCheck := context.WithTimeout(ctx, checkTimeout)
		err := check(checkCtx)
		cancelCheck()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), last)
		case <-time.After(min(max(time.Since(began)/pausesPerWait, shortestPause), longestPause)):
		}
	}
}

// Await fails the test unless holds becomes true within [Patience].
func Await(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	notYet := errors.New("still waiting until " + what)
	if err := Until(tb.Context(), Patience, func(context.Context) error {
		if holds() {
			return nil
		}
		return notYet
	}); err != nil {
		tb.Fatal(err)
	}
}
