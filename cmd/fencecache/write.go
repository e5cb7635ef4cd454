package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/doctor"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
)

// openWriter opens a client on a Redis that is up. It looks for the region, if
// one is given, first: the write removes the evidence.
func (a *app) openWriter(ctx context.Context, cfg fencecache.Config, region string, found **bool) (*fencecache.Client, error) {
	s, err := openSession(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if region != "" {
		*found = a.checkRegion(ctx, s, region)
	}
	return openClient(ctx, cfg)
}

// The library's errors speak to a pod, which retries and has a Config.
var (
	podAdvice    = regexp.MustCompile(`fencecache: | \(this pod [^)]*\)`)
	fingerprints = regexp.MustCompile(` \(theirs[^)]*\)`)
)

// writeError words the failure of an invalidation for an operator.
func writeError(err error) error {
	switch {
	case errors.Is(err, fencecache.ErrIdentityMismatch):
		return &exitError{exitIdentity, fmt.Errorf("running pods use another secret or key version%s, so their entries may remain\n%s",
			fingerprints.FindString(err.Error()), doctor.SecretRemedy)}
	case errors.Is(err, fencecache.ErrNotApplied), errors.Is(err, fencecache.ErrIndeterminate):
		const advice = "Old values may remain. Run the command again; 'fencecache doctor' looks for the cause."
		return &exitError{exitCode(redisError(err)), fmt.Errorf("%s\n%s", podAdvice.ReplaceAllString(inspect.Explain(err), ""), advice)}
	}
	return err
}

// confirm asks on the terminal. Elsewhere it takes --yes, so that a script never hangs or agrees by accident.
func (a *app) confirm(ctx context.Context, yes bool, format string, args ...any) error {
	if yes {
		return nil
	}
	if !a.interactive {
		return &exitError{exitDeclined, errors.New("this needs a confirmation, and standard input is not a terminal; add --yes")}
	}
	fmt.Fprintf(a.stderr, format+" [y/N] ", args...)
	answer, _ := interruptible(ctx, func() (string, error) { return bufio.NewReader(a.stdin).ReadString('\n') })
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return &exitError{exitDeclined, errors.New("not confirmed; nothing was changed")}
	}
	return nil
}

// interruptible gives up on a read of standard input when ctx ends. Nothing can
// cancel that read, so it ends with the process, which is then about to exit.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
