package model

import (
	"github.com/fencecache/fencecache/internal/conn"
	"github.com/fencecache/fencecache/internal/envelope"
)

// Current reports whether an entry's generation field is that of the generation keys read with it.
func Current(generation string, op *conn.Op) bool {
	for i := 1; i < len(op.Reply); i++ {
		stored, _ := op.Text(i)
		rest, ok := envelope.Covers(stored, op.Stamp.Primary, generation)
		if !ok {
			return false
		}
		generation = rest
	}
	return generation == ""
}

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
