package tasks_test

import (
	"testing"

	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// useStack takes about 16 KiB of stack, as a load that encodes a value does.
//
//go:noinline
func useStack(frames int) byte {
	var frame [256]byte
	if frames > 0 {
		frame[frames] = useStack(frames - 1)
	}
	return frame[frames/2]
}

func BenchmarkGo(b *testing.B) {
	group := tasks.NewGroup()
	defer group.Stop(b.Context(), errStopped)
	for name, start := range map[string]func(func()){"reused": group.Go, "new": func(fn func()) { go fn() }} {
		b.Run(name, func(b *testing.B) {
			done := make(chan byte)
			for b.Loop() {
				start(func() { done <- useStack(56) })
				<-done
			}
		})
	}
}
