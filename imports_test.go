package fencecache_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImportingTheRootLinksNoToolsOrDrivers(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "github.com/redis/rueidis\n")
	for _, unwanted := range []string{
		"jackc/pgx", "opentelemetry.io/otel/sdk", "miniredis", "testcontainers", "protobuf",
		"spf13/", "urfave/cli", "alecthomas/kong", "testify", "\nflag\n", "\ntesting\n",
	} {
		assert.NotContains(t, string(out), unwanted)
	}
}
