// Package telemetry keeps users' data out of logs, spans and metrics: no key
// or tag, and no text of a loader's error, which may quote one.
package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// Scope is the name of the meter and the tracer.
const Scope = "github.com/fencecache/fencecache"

// Warnings logs each of a fixed set of messages at most once a second.
type Warnings struct {
	Log *slog.Logger

	mu   sync.Mutex
	last map[string]time.Time
}

// Warn logs the message, unless it has just done so.
func (w *Warnings) Warn(ctx context.Context, message string, attrs ...slog.Attr) {
	w.mu.Lock()
	due := time.Since(w.last[message]) >= time.Second
	if due {
		if w.last == nil {
			w.last = map[string]time.Time{}
		}
		w.last[message] = time.Now()
	}
	w.mu.Unlock()
	if due {
		w.Log.LogAttrs(ctx, slog.LevelWarn, message, attrs...)
	}
}

// Entry warns about one entry.
func (w *Warnings) Entry(message, redisKey string, attrs ...slog.Attr) {
	w.Warn(context.Background(), message, append(attrs, slog.String("redis_key", redisKey))...)
}

// Causes lists err and all that it wraps, outermost first.
func Causes(err error) []error {
	causes := []error{err}
	switch wrapper := err.(type) { //nolint:errorlint // this is the unwrapping
	case nil:
		return nil
	case interface{ Unwrap() error }:
		causes = append(causes, Causes(wrapper.Unwrap())...)
	case interface{ Unwrap() []error }:
		for _, inner := range wrapper.Unwrap() {
			causes = append(causes, Causes(inner)...)
		}
	}
	return causes
}

// ErrorType is the first Go type in an error that is more than a wrapper or a
// text, or else OpenTelemetry's "_OTHER".
func ErrorType(err error) string {
	for _, cause := range Causes(err) {
		name := fmt.Sprintf("%T", cause)
		if pkg, _, _ := strings.Cut(strings.TrimPrefix(name, "*"), "."); pkg != "errors" && pkg != "fmt" && pkg != "executor" {
			return name
		}
	}
	return "_OTHER"
}
