package executor

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/fencecache/fencecache/internal/lib/settings"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// Group is what the executors of one client share: goroutines, a bulkhead and the mode.
type Group struct {
	tasks    *tasks.Group
	bulkhead bulkhead
	mode     atomic.Uint32
}

// NewGroup takes the two settings of fencecache.Config with these names. Zero is the default.
func NewGroup(maxConcurrentLoads int, mode Mode) (*Group, error) {
	s, g := settings.Checker{Of: "Config"}, &Group{tasks: tasks.NewGroup()}
	settings.Count(&s, "MaxConcurrentLoads", &maxConcurrentLoads, 512)
	if err := g.SetMode(mode); err != nil {
		s.Refuse("Mode", "is an %w", err)
	}
	g.bulkhead = make(bulkhead, max(maxConcurrentLoads, 0))
	return g, s.Err()
}

// Stop fails the loads in progress and all later reads with cause. It waits
// for the loaders or for ctx, and reports whether all of them have returned.
func (g *Group) Stop(ctx context.Context, cause error) bool { return g.tasks.Stop(ctx, cause) }

// Mode is the present mode.
func (g *Group) Mode() Mode { return Mode(g.mode.Load()) }

// SetMode applies to the reads that start from now on.
func (g *Group) SetMode(mode Mode) error {
	if mode >= modes {
		return unknownMode(mode.String())
	}
	g.mode.Store(uint32(mode))
	return nil
}

// Mode says how far reads rely on the cache.
type Mode uint32

// The modes, which package fencecache explains.
const (
	On Mode = iota
	Shadow
	InvalidateOnly
	modes
)

var modeNames = [modes]string{"on", "shadow", "invalidate-only"}

func (m Mode) String() string {
	if m >= modes {
		return fmt.Sprintf("Mode(%d)", uint32(m))
	}
	return modeNames[m]
}

// MarshalText gives "on", "shadow" or "invalidate-only".
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads those names in any letter case, with '-', '_' or a space between words.
func (m *Mode) UnmarshalText(text []byte) error {
	squeeze := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	for mode := range modes {
		if strings.EqualFold(squeeze(strings.TrimSpace(string(text))), squeeze(modeNames[mode])) {
			*m = mode
			return nil
		}
	}
	return unknownMode(string(text))
}

func unknownMode(name string) error {
	return fmt.Errorf("unknown mode %q; use one of %s", name, strings.Join(modeNames[:], ", "))
}
