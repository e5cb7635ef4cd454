package main

import (
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/fencecachetest"
	"github.com/fencecache/fencecache/internal/testrig/testserver"
)

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(podSecret + "\r\n")
	require.NoError(t, err)
	const binary = "\x80\x00\xfe binary secret \xc3\x28\n"
	for secret, files := range map[string][][2]string{
		podSecret: {
			{"", podSecret}, {"", podSecret + "\n"}, {"", podSecret + "\r\n\r\n"}, {"", "\ufeff" + podSecret}, {"", wide},
		},
		binary: {
			{"raw", binary}, {"HEX", hex.EncodeToString([]byte(binary)) + "\r\n"}, {"base64", base64.StdEncoding.EncodeToString([]byte(binary)) + "\n"},
		},
	} {
		cache := fencecachetest.New(t, func(cfg *fencecache.Config) { cfg.Secret = []byte(secret) })
		newWords(t, cache.Client).read(1, "a")
		for _, file := range files {
			sh := newShell(t, cache.Config()).with("SECRET_FORMAT", file[0]).with("NAMESPACE", "test\r")
			for _, entry := range []inspection{
				jsonOf[inspection](sh.with("SECRET", wrongSecret), 0, "inspect", "product", "a", "--secret-file", saveFile(t, file[1])),
				jsonOf[inspection](sh.with("SECRET", "").with("SECRET_FILE", saveFile(t, file[1])), 0, "inspect", "product", "a"),
				jsonOf[inspection](sh.with("SECRET", file[1]), 0, "inspect", "product", "a"),
			} {
				assert.Equal(t, inspect.Fresh, entry.State, "%q", file)
			}
		}
	}
}

func TestMisuseIsNamedAndGivesNoSecretAway(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.Options{Engine: testserver.Miniredis, Password: podPassword})
	look := []string{"inspect", "product", "a"}
	for _, c := range []struct {
		sh   shell
		args []string
		want string
	}{
		{s.with("URL", ""), look, "FENCECACHE_URL or --url must be set"},
		{s.with("URL", "redis://:"+podPassword+"#x@"+s.Addrs()[0]), look, "FENCECACHE_URL is malformed"},
		{s.with("NAMESPACE", ""), look, "FENCECACHE_NAMESPACE or --namespace must not be empty"},
		{s.with("NAMESPACE", s.URL+"?"), look, "FENCECACHE_NAMESPACE"},
		{s.with("SECRET", ""), look, "no secret"},
		{s.with("SECRET", "short"), look, "has 5 bytes"},
		{s.with("SECRET_FILE", "file"), look, "unset one"},
		{s.with("SECRET_FORMAT", "hex"), look, "not valid hex"},
		{s.with("SECRET_FORMAT", "rot13"), look, "text, raw, hex, base64"},
		{s.with("KEY_VERSION", "0"), look, "FENCECACHE_KEY_VERSION must be"},
		{s.with("CA_FILE", "ca.pem"), look, "rediss://"},
		{s.shell, append(look, "--secret-file", wrongSecret), "cannot read the file that --secret-file names"},
		{s.shell, append(look, "--secret-file", saveFile(t, strings.Repeat("x", 1<<17))), "over 65536 bytes"},
		{s.shell, append(look, "--secret="+wrongSecret), "unknown flag"},
		{s.shell, append(look, "-url="+s.URL), "unknown shorthand"},
		{s.shell, append(look, "--timeout=0"), "--timeout"},
		{s.shell, []string{s.URL}, "unknown command"},
		{s.shell, []string{"redis://:[ " + podPassword + "@" + s.Addrs()[0]}, "unknown command"},
		{s.shell, []string{"invalidate", "product", "-5"}, "put -- before"},
		{s.shell, []string{"doctor", podSecret}, "unknown command"},
		{s.shell, []string{"inspcet"}, "Did you mean"},
		{s.shell, look[:2], "takes REGION and KEY"},
		{s.shell, []string{"inspect", "pro duct", "a"}, "region's name"},
		{s.shell, []string{"invalidate", "product"}, "nothing to invalidate"},
		{s.shell, []string{"invalidate", "--all"}, "--all takes a REGION"},
		{s.shell, []string{"invalidate", "product", "a", "--all"}, "no keys or tags"},
		{s.shell, []string{"invalidate", "product", "a", "b", "--before=1"}, "exactly one KEY"},
		{s.shell, []string{"invalidate", "product", "a", "--before=1.5"}, "whole number"},
		{s.shell, []string{"invalidate", "product", "-", "--tag", "-"}, "repeat --tag"},
		{s.shell, []string{"invalidate", "--tag", "tenant:a", "tenant:b"}, "repeat --tag"},
		{s.shell, []string{"invalidate", "--tag", "a", "b", "c"}, "repeat --tag"},
		{s.shell, []string{"invalidate", "product", "a", "--floor-ttl=1h"}, "give both"},
		{s.shell, []string{"invalidate", "product", "a", "--before=1", "--floor-ttl=300"}, "with a unit"},
		{s.shell, []string{"relay", "--floor-ttl=0s"}, "from 1s"},
		{s.shell, []string{"invalidate", "product", strings.Repeat("k", 1<<17)}, "the limit is 65536"},
		{s.shell, []string{"scripts", "missing"}, "it has observe"},
	} {
		assert.Contains(t, c.sh.exits(exitUsage, c.args...).stderr, c.want)
	}

	type failure struct {
		Error    string
		ExitCode int `json:"exit_code"`
	}
	assert.Equal(t, failure{errNoSecret.Error(), exitUsage}, jsonOf[failure](s.with("SECRET", ""), exitUsage, look...))
	for _, cmd := range (&app{}).commands() {
		assert.Contains(t, s.exits(0, cmd.Name(), "--help", "--url", s.URL).stdout, "$FENCECACHE_URL")
	}
}

func TestClientCertificate(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil) // for its certificate, which is valid on the loopback
	issuer.Close()
	pair := issuer.TLS.Certificates[0]
	server, err := miniredis.RunTLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert})
	require.NoError(t, err)
	defer server.Close()
	private, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	cert := saveFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	key := saveFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))

	sh := newShell(t, fencecache.Config{URL: "rediss://" + server.Addr(), Namespace: "test"})
	assert.Contains(t, sh.exits(exitUsage, "stats", "--ca-file", key).stderr, "no PEM certificate")
	sh.exits(exitUnreachable, "stats", "--ca-file", cert)
	assert.Contains(t, sh.exits(0, "stats", "--ca-file", cert, "--cert-file", cert, "--key-file", key).stdout, "no keys")
}

func TestCommandsThatNeedNoRedis(t *testing.T) {
	t.Parallel()
	sh := shell{t: t}
	assert.Contains(t, sh.exits(0).stdout, "Exit codes")
	assert.Regexp(t, `^fencecache version \S+\n$`, sh.exits(0, "--version").stdout)
	assert.Contains(t, sh.exits(0, "completion", "bash").stdout, "__start_fencecache")
	assert.Contains(t, sh.exits(0, "__complete", "scripts", "rec").stdout, "record\n")

	list := sh.exits(0, "scripts").stdout
	for _, script := range fencecache.Scripts() {
		sum := fmt.Sprintf("%x", sha1.Sum([]byte(sh.exits(0, "scripts", script.Name).stdout)))
		assert.Regexp(t, script.Name+" +"+sum, list)
		assert.Equal(t, script.Name, jsonOf[scriptJSON](sh, 0, "scripts", sum).Name)
	}
}
