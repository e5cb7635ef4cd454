package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/redis/rueidis"
	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// setting is a flag that falls back on an environment variable. The variable
// is not the flag's default, because help prints defaults.
type setting struct {
	flag, given string
	getenv      func(string) string
}

func (s *setting) variable() string {
	return "FENCECACHE_" + strings.ToUpper(strings.ReplaceAll(s.flag, "-", "_"))
}

func (s *setting) value() string {
	if s.given != "" || s.getenv == nil {
		return strings.TrimSpace(s.given)
	}
	return strings.TrimSpace(s.getenv(s.variable()))
}

// name is how an error refers to the setting.
func (s *setting) name() string {
	switch {
	case s.given != "":
		return "--" + s.flag
	case s.value() != "":
		return s.variable()
	}
	return s.variable() + " or --" + s.flag
}

// connection is the flags that say where the namespace is, and who we are in it.
type connection struct {
	url, namespace            setting
	caFile, certFile, keyFile setting
	own, also                 identity
	secretFormat              setting
	timeout                   time.Duration
}

func (c *connection) register(root *cobra.Command, getenv func(string) string) {
	flags := root.PersistentFlags()
	add := func(s *setting, name, usage string) {
		*s = setting{flag: name, getenv: getenv}
		flags.StringVar(&s.given, name, "", usage+" ($"+s.variable()+")")
		if strings.HasSuffix(name, "-file") {
			_ = root.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
		}
	}
	add(&c.url, "url", "`URL` of Redis")
	add(&c.namespace, "namespace", "`NAME` of the namespace")
	add(&c.own.file, "secret-file", "`FILE` with the secret")
	add(&c.own.version, "key-version", "key version `N`, 1 if unset")
	add(&c.also.file, "also-secret-file", "`FILE` with the other secret of a rotation")
	add(&c.also.version, "also-key-version", "the other key version `N` of a rotation")
	add(&c.secretFormat, "secret-format", "`FORMAT` of secrets: text, raw, hex or base64")
	add(&c.caFile, "ca-file", "PEM `FILE` with the authorities to trust")
	add(&c.certFile, "cert-file", "PEM `FILE` with a client certificate")
	add(&c.keyFile, "key-file", "PEM `FILE` with its private key")
	flags.DurationVar(&c.timeout, "timeout", 2*time.Second, "limit on each exchange with Redis")
	_ = root.RegisterFlagCompletionFunc("secret-format", cobra.FixedCompletions(secretFormats, cobra.ShellCompDirectiveNoFileComp))
}

// server is the part of the config that reaches Redis. Its logger is silent.
func (c *connection) server() (fencecache.Config, error) {
	cfg := fencecache.Config{URL: c.url.value(), CommandTimeout: c.timeout, Logger: slog.New(slog.DiscardHandler)}
	option, err := conn.ParseURL(cfg.URL)
	if err != nil {
		return cfg, usagef("%s %w", c.url.name(), err)
	}
	if c.timeout < time.Millisecond || c.timeout > time.Hour {
		return cfg, usagef("--timeout is %v; it must be from 1ms to 1h", c.timeout)
	}
	if err := c.secure(option.TLSConfig); err != nil {
		return cfg, &exitError{exitUsage, err}
	}
	cfg.Rueidis = func(o *rueidis.ClientOption) { *o = option }
	return cfg, nil
}

func (c *connection) secure(config *tls.Config) error {
	ca, cert, key := c.caFile.value(), c.certFile.value(), c.keyFile.value()
	if config == nil && ca+cert+key != "" {
		return errors.New("a CA or certificate file is set, but the URL does not use TLS; start it with rediss://")
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("%s: %w", c.caFile.name(), err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: %s holds no PEM certificate", c.caFile.name(), ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return fmt.Errorf("the client certificate (--cert-file, --key-file): %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// place is server with the namespace.
func (c *connection) place() (fencecache.Config, error) {
	cfg, err := c.server()
	if err != nil {
		return cfg, err
	}
	cfg.Namespace = c.namespace.value()
	if err := keys.CheckName(cfg.Namespace); err != nil {
		return cfg, usagef("%s %w", c.namespace.name(), err)
	}
	return cfg, nil
}

// config is place with the identities: all that fencecache.Open needs.
func (c *connection) config() (fencecache.Config, error) {
	cfg, err := c.place()
	if err != nil {
		return cfg, err
	}
	err = c.identify(&cfg)
	return cfg, err
}

// openClient is fencecache.Open with an exit code. Like Open, it succeeds while Redis is down.
func openClient(ctx context.Context, cfg fencecache.Config) (*fencecache.Client, error) {
	client, err := fencecache.Open(ctx, cfg)
	if err != nil {
		return nil, &exitError{exitUnreachable, err}
	}
	return client, nil
}
