package model

import (
	"github.com/fencecache/fencecache/internal/lib/envelope"
)

// StateOf is what an entry of the current generations stands for, if its payload can be read.
func StateOf(entry *envelope.Envelope, now envelope.Millis) (Status, Detail) {
	switch {
	case entry.Kind == envelope.Placeholder:
		return Miss, Absent
	case entry.Hard <= now:
		return Miss, Expired
	case entry.Kind == envelope.Uncacheable:
		return Miss, Uncacheable
	case entry.Kind == envelope.Absence:
		return NegativeHit, NoDetail
	case entry.Soft <= now:
		return Hit, Stale
	}
	return Hit, Fresh
}
