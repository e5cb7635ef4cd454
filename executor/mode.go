package executor

import (
	"fmt"
	"strings"
)

// Mode says how far reads rely on the cache. Invalidations go ahead in every mode.
type Mode uint32

// The modes. The root package documents each.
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

// Mode is the present mode.
func (s *Shared) Mode() Mode { return Mode(s.mode.Load()) }

// SetMode applies to the reads that start from now on.
func (s *Shared) SetMode(mode Mode) error {
	if mode >= modes {
		return unknownMode(mode.String())
	}
	s.mode.Store(uint32(mode))
	return nil
}
