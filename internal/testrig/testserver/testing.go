package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// skipLogVariable names a file that collects the reasons for skipping. "make test" prints it, because "go test"
// shows a skip only with -v.
const skipLogVariable = "FENCECACHE_TEST_SKIP_LOG"

// New starts a deployment that ends with the test. Where the machine cannot run it the test is skipped,
// or with CI=true fails.
func New(tb testing.TB, opts Options) *Deployment {
	tb.Helper()
	d, err := Start(tb.Context(), opts)
	RequireStarted(tb, err)
	tb.Cleanup(func() {
		if err := d.Close(); err != nil {
			tb.Errorf("close %s: %v", d, err)
		}
	})
	return d
}

// sharedPostgres is never closed: its container ends with the process.
var sharedPostgres = sync.OnceValues(func() (*Postgres, error) {
	return StartPostgres(context.Background(), PostgresOptions{})
})

// PostgresURL returns the URL of a new, empty database on a server that the tests of this process share.
// It skips or fails as New does.
func PostgresURL(tb testing.TB) string {
	tb.Helper()
	server, err := sharedPostgres()
	RequireStarted(tb, err)
	url, err := server.NewDatabase(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	return url
}

// RequireStarted takes the error of Start, and skips or fails as New does.
func RequireStarted(tb testing.TB, err error) {
	tb.Helper()
	if err == nil {
		return
	}
	if !errors.Is(err, ErrUnavailable) || os.Getenv("CI") == "true" {
		tb.Fatal(err)
	}
	if logErr := logSkip(err); logErr != nil {
		tb.Error(logErr)
	}
	tb.Skip(err)
}

func logSkip(reason error) error {
	path := os.Getenv(skipLogVariable)
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	firstLine, _, _ := strings.Cut(reason.Error(), "\n")
	_, err = fmt.Fprintln(file, firstLine)
	return errors.Join(err, file.Close())
}
