package fencecachetest

import (
	"bytes"
	"log/slog"
	"sync"
)

// testLog passes the pods' warnings to the test for as long as it runs. A
// loader may outlive it, and logging to a finished test panics.
type testLog struct {
	mu sync.Mutex
	tb TB
}

func (l *testLog) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *testLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tb != nil {
		l.tb.Logf("%s", bytes.TrimSpace(line))
	}
	return len(line), nil
}

func (l *testLog) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tb = nil
}
