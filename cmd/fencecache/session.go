package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/lib/conn"
)

// openSession fails unless some primary is in service.
func openSession(ctx context.Context, cfg fencecache.Config) (*inspect.Session, error) {
	s, err := inspect.Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := s.Reachable(); err != nil {
		s.Close()
		return nil, redisError(err)
	}
	return s, nil
}

// redisError words a failed exchange, and gives it its exit code.
func redisError(err error) error {
	if errors.Is(err, fencecache.ErrInvalidKey) {
		return err
	}
	code := exitUnreachable
	if conn.Refused(err) && !errors.Is(err, conn.ErrBreakerOpen) {
		code = exitFailed
	}
	return &exitError{code, fmt.Errorf("cannot use Redis: %s\nRun 'fencecache doctor' for the remedy.", inspect.Explain(err))} //nolint:staticcheck,revive // it ends in a sentence for the user
}

// checkRegion warns if Redis holds nothing of a region, and returns whether it holds something, if that can be told.
func (a *app) checkRegion(ctx context.Context, s *inspect.Session, region string) *bool {
	held, err := s.HoldsRegion(ctx, region)
	if err != nil {
		return nil
	}
	if !held {
		a.notef("Warning: Redis holds nothing of region %q in namespace %q at key version %d. Check them for a typo.",
			region, s.Config.Namespace, s.Config.KeyVersion)
	}
	return &held
}
