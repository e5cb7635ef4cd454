package keylist_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/keylist"
)

func TestNoKeyIsMissedHoweverTheListIsSaved(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	plain := rapid.StringMatching(`[a-z0-9é商]([a-z0-9é商😀:"' ,\\-]{0,8}[a-z0-9é商])?`)
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(plain, 1, 5).Draw(t, "keys")
		lines := make([]string, len(keys))
		for i, key := range keys {
			pad := rapid.SampledFrom([]string{"", " ", "\t", "\u00a0"}).Draw(t, "pad")
			if quote := rapid.SampledFrom([]string{"", `"`, "'"}).Draw(t, "quote"); quote != "" {
				key = quote + strings.ReplaceAll(key, quote, quote+quote) + quote
			}
			lines[i] = pad + key + rapid.SampledFrom([]string{"", ",", ";;"}).Draw(t, "empty cells") + pad
		}
		newline := rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\r\n \r\n"}).Draw(t, "newline")
		text := strings.Join(lines, newline) + rapid.SampledFrom([]string{"", newline}).Draw(t, "end")
		saved, err := rapid.SampledFrom(encodings).Draw(t, "encoding").NewEncoder().String(text)
		require.NoError(t, err)

		list, err := keylist.Read(strings.NewReader(saved))
		require.NoError(t, err)
		require.Equal(t, lines, list.Lines)
		for i, line := range list.Lines {
			require.Subset(t, keylist.Readings(line), []string{line, keys[i]})
		}
	})
}

func TestReadings(t *testing.T) {
	for line, want := range map[string][]string{
		"42":                        nil,
		"a b,c":                     nil,
		`"`:                         nil,
		"\ufeff42":                  {"42"},
		`" a "`:                     {" a ", "a"},
		"“a”":                       {"a"},
		"\x1b[01;31m\x1b[K42\x1b[m": {"42"},
		`""`:                        {""},
		"cafe\u0301":                {"café"},
	} {
		assert.Equal(t, append([]string{line}, want...), keylist.Readings(line))
	}
}

func TestSuspectLines(t *testing.T) {
	for input, want := range map[string]int{"a\n\"b\",\n": 0, "a\nb;c": 2, "a\n\n\"b\nc\"": 3} {
		list, err := keylist.Read(strings.NewReader(input))
		require.NoError(t, err)
		assert.Equal(t, want, list.FirstSuspect, input)
	}
}

func TestRefusals(t *testing.T) {
	for input, want := range map[string]string{
		"":                                  "the list is empty",
		"a\r\n\r\ncaf\xe9":                  "line 3 is not UTF-8",
		"4\x002\x00\n\x00":                  "line 1 is not UTF-8",
		"a\n" + strings.Repeat("k", 65_537): "line 2 has 65537 bytes",
	} {
		_, err := keylist.Read(strings.NewReader(input))
		assert.ErrorContains(t, err, want)
	}
}
