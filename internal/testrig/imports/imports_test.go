package imports

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	library = "github.com/fencecache/fencecache"
	outbox  = library + "/outbox"
)

// heavy are parts of the paths of modules that only the CLI and the test rigs may require.
var heavy = []string{
	"prometheus", "opentelemetry.io/otel/sdk", "opentelemetry.io/otel/exporters", "opentelemetry.io/contrib",
	"testcontainers", "github.com/docker/", "github.com/moby/", "toxiproxy", "goldmark", "spf13/",
}

// service is the directory of a tidy module that imports one package of this checkout.
type service string

func newService(t *testing.T, imported string) service {
	t.Helper()
	checkout, err := filepath.Abs("../../..")
	require.NoError(t, err)
	s := service(t.TempDir())
	source := fmt.Appendf(nil, "package service\n\nimport _ %q\n", imported)
	require.NoError(t, os.WriteFile(filepath.Join(string(s), "service.go"), source, 0o600))
	s.run(t, "mod", "init", "example.com/service")
	s.run(t, "mod", "edit", "-replace", library+"="+checkout, "-replace", outbox+"="+filepath.Join(checkout, "outbox"))
	s.run(t, "mod", "tidy")
	return s
}

// run returns the output of a go command.
func (s service) run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = string(s), append(os.Environ(), "GOWORK=off")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "go %q: %s", args, &stderr)
	return string(out)
}

// modules lists every module whose version the import can raise.
func (s service) modules(t *testing.T) string {
	t.Helper()
	return s.run(t, "list", "-m", "-f", "{{.Path}}", "all")
}

func assertNone(t *testing.T, list string, unwanted []string) {
	t.Helper()
	require.Contains(t, list, "github.com/redis/rueidis\n")
	for _, part := range unwanted {
		assert.NotContains(t, list, part)
	}
}

func TestTheLibraryRequiresNoDriversOrTools(t *testing.T) {
	assertNone(t, newService(t, library).modules(t), slices.Concat(heavy, []string{"jackc/pgx", "golang.org/x/tools"}))
}

// Through pgx, the outbox cannot avoid golang.org/x/text, whose go.mod lists golang.org/x/tools.
func TestTheOutboxRequiresNoTools(t *testing.T) {
	assertNone(t, newService(t, outbox).modules(t), heavy)
}

func TestTheRootPackageLinksNoTestCodeOrProtobuf(t *testing.T) {
	packages := newService(t, library).run(t, "list", "-deps", ".")
	assertNone(t, packages, []string{"miniredis", "protobuf", "testify", "\nflag\n", "\ntesting\n"})
}
