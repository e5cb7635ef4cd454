package main

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

const maxSecretBytes = 64 << 10

var secretFormats = []string{"text", "raw", "hex", "base64"}

var errNoSecret = errors.New("no secret: set FENCECACHE_SECRET or --secret-file to the Config.Secret of your pods")

// identity is the settings of a secret and a key version.
type identity struct {
	file, version setting
	loaded        []byte
}

// variable holds the secret itself.
func (id *identity) variable() string { return strings.TrimSuffix(id.file.variable(), "_FILE") }

// identify sets the identities of cfg, with no field left to a default.
func (c *connection) identify(cfg *fencecache.Config) error {
	format := strings.ToLower(cmp.Or(c.secretFormat.value(), "text"))
	own, errOwn := c.own.read(format)
	also, errAlso := c.also.read(format)
	if err := cmp.Or(errOwn, errAlso); err != nil {
		return &exitError{exitUsage, err}
	}
	if own.Secret == nil {
		return &exitError{exitUsage, errNoSecret}
	}
	cfg.Secret, cfg.KeyVersion = own.Secret, cmp.Or(own.KeyVersion, 1)
	if also.Secret != nil || also.KeyVersion != 0 {
		if also.Secret == nil {
			also.Secret = cfg.Secret
		}
		also.KeyVersion = cmp.Or(also.KeyVersion, cfg.KeyVersion)
		cfg.AlsoInvalidate = &also
	}
	return nil
}

// read leaves zero what is not set.
func (id *identity) read(format string) (read fencecache.Identity, err error) {
	if text := id.version.value(); text != "" {
		read.KeyVersion, err = strconv.Atoi(strings.TrimPrefix(strings.ToLower(text), "v"))
		if err != nil || read.KeyVersion < 1 {
			return read, fmt.Errorf("%s must be a whole number from 1", id.version.name())
		}
	}
	source, stored := id.variable(), []byte(id.file.getenv(id.variable()))
	switch path := id.file.value(); {
	case path == "" && len(stored) == 0:
		return read, nil
	case path != "" && len(stored) > 0 && id.file.given == "":
		return read, fmt.Errorf("both %s and %s are set; unset one", source, id.file.name())
	case path != "":
		source = id.file.name()
		if stored, err = readSecretFile(path); err != nil {
			// The path stays unsaid: it may be the secret itself, given by mistake.
			if failure, ok := errors.AsType[*fs.PathError](err); ok {
				err = failure.Err
			}
			return read, fmt.Errorf("cannot read the file that %s names: %w", source, err)
		}
	}
	if id.loaded, err = decodeSecret(stored, format); err != nil {
		return read, fmt.Errorf("the secret from %s %w", source, err)
	}
	read.Secret = id.loaded
	return read, nil
}

func readSecretFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stored, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if len(stored) > maxSecretBytes {
		return nil, fmt.Errorf("it has over %d bytes", maxSecretBytes)
	}
	return stored, err
}

// decodeSecret drops the decoders' errors, which quote their input.
func decodeSecret(stored []byte, format string) (secret []byte, err error) {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), stored)
	switch format {
	case "text":
		secret = bytes.TrimRight(text, "\r\n")
	case "raw":
		secret = stored
	case "hex":
		secret, err = hex.AppendDecode(nil, bytes.TrimSpace(text))
	case "base64":
		secret, err = base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(text))
	default:
		return nil, fmt.Errorf("has an unknown --secret-format; use one of %s", strings.Join(secretFormats, ", "))
	}
	if err != nil {
		return nil, fmt.Errorf("is not valid %s", format)
	}
	if len(secret) < keys.MinSecret {
		return nil, fmt.Errorf("has %d bytes; it needs %d or more", len(secret), keys.MinSecret)
	}
	return secret, nil
}

// secrets lists the texts that must not be printed.
func (c *connection) secrets() (texts []string) {
	for _, id := range []*identity{&c.own, &c.also} {
		for _, text := range []string{id.file.getenv(id.variable()), string(id.loaded)} {
			if text = strings.TrimSpace(text); len(text) >= keys.MinSecret {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
