// Package testlog collects what the code under test logs.
package testlog

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
)

// Buffer is a log of every level. It is safe for concurrent use, and its zero value is empty.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

// New returns a buffer that is printed if the test fails.
func New(tb testing.TB) *Buffer {
	tb.Helper()
	b := new(Buffer)
	tb.Cleanup(func() {
		if text := b.String(); tb.Failed() && text != "" {
			tb.Logf("the log:\n%s", text)
		}
	})
	return b
}

// Logger writes to the buffer.
func (b *Buffer) Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func (b *Buffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
