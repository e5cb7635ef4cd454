package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/fencecache/fencecache"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitIdentity    = 4
	exitDeclined    = 5
	exitInterrupted = 130
)

const exitHelp = `Exit codes:
  0    done
  1    failed, or doctor found a fault
  2    bad arguments, settings or input
  3    Redis is unreachable, or refused the login
  4    running pods use another secret or key version
  5    not confirmed; nothing was changed
  130  interrupted`

// exitError is an error with an exit code other than exitFailed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return e.err.Error() }
func (e *exitError) Unwrap() error { return e.err }

func usagef(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	switch {
	case errors.Is(err, fencecache.ErrIdentityMismatch):
		return exitIdentity
	case errors.Is(err, fencecache.ErrInvalidKey):
		return exitUsage
	}
	return exitFailed
}

// fail reports an error and returns its exit code. With --json, stdout always gets one document.
func (a *app) fail(err error) int {
	code, text := exitCode(err), a.redact(strings.TrimPrefix(err.Error(), "fencecache: "))
	fmt.Fprintln(a.stderr, "fencecache:", text)
	if a.json && !a.printed {
		_ = a.printJSON(struct {
			Error    string `json:"error"`
			ExitCode int    `json:"exit_code"`
		}{text, code})
	}
	return code
}

var (
	urlLogin    = regexp.MustCompile(`://[^\[].*@`) // but not the pattern in our own advice
	urlPassword = regexp.MustCompile(`(?i)(password=)[^&\s"]+`)
)

// redact covers for a URL or a secret typed in the wrong place, which an error would quote.
func (a *app) redact(text string) string {
	text = urlLogin.ReplaceAllString(text, "://***@")
	text = urlPassword.ReplaceAllString(text, "${1}***")
	for _, secret := range a.connection.secrets() {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
