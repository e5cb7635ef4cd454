// Package envelopetest reads testdata/envelopes.json for the tests of both envelope parsers.
package envelopetest

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/internal/lib/envelope"
)

// Case is a stored text and what it means.
type Case struct {
	Name, Raw, HexTail string
	// Error is "newer" or "broken"; without one, Fields is set.
	Error  string
	Fields []string
	// String is what a region of strings reads from it, if anything.
	String *string
}

// Golden returns the cases, with HexTail joined to Raw. The test's directory is two below the module's.
func Golden(tb testing.TB) []Case {
	tb.Helper()
	text, err := os.ReadFile("../../../testdata/envelopes.json")
	require.NoError(tb, err)
	var file struct{ Envelopes []Case }
	require.NoError(tb, json.Unmarshal(text, &file))
	require.NotEmpty(tb, file.Envelopes)
	for i, c := range file.Envelopes {
		tail, err := hex.DecodeString(c.HexTail)
		require.NoError(tb, err)
		file.Envelopes[i].Raw += string(tail)
	}
	return file.Envelopes
}

// Want is the case's reading: its error alone, or its fields and body.
func (c Case) Want() []string {
	if c.Error != "" {
		return []string{c.Error}
	}
	_, body, _ := strings.Cut(c.Raw, ";")
	return append(slices.Clone(c.Fields), body)
}

// Read is the Go parser's reading of raw, in the form of Want.
func Read(raw string) []string {
	var e envelope.Envelope
	if err := e.Parse(raw); errors.Is(err, envelope.ErrNewerSchema) {
		return []string{"newer"}
	} else if err != nil {
		return []string{"broken"}
	}
	ms := func(t envelope.Millis) string { return strconv.FormatInt(t, 10) }
	return []string{
		e.Revision.String(), e.Generation, ms(e.Soft), ms(e.Hard), string(rune(e.Kind)),
		ms(e.Since), ms(e.Keep), e.Owner, ms(e.Leased), e.Token, e.Body,
	}
}
