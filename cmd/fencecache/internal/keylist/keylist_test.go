package keylist_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/keylist"
)

func TestAListReadsTheSameHoweverItIsSaved(t *testing.T) {
	keys := []string{"42", "-007", "1.5", "12e45", `acme\:eu:7`, "Thé vert", "商😀", `O'Neil 5"`}
	for _, format := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, newline := range []string{"\n", "\r\n", "\r", "\n\n", "\r\n \t\r\n"} {
			for _, end := range []string{"", newline} {
				saved, err := format.NewEncoder().String(strings.Join(keys, newline) + end)
				require.NoError(t, err)
				list, err := keylist.Read(strings.NewReader(saved), false)
				require.NoError(t, err)
				require.Equal(t, keys, list, "%q", saved)
			}
		}
	}
}

func TestADoubtfulLineIsRefusedUnlessExact(t *testing.T) {
	for want, lines := range map[string][]string{
		"white space":     {" 42", "42 ", "42\t", "42\u00a0"},
		"a quote":         {`"42"`, "'42", "“42”", "„42“", `"two`},
		"invisible":       {"\x1b[01;31m42\x1b[m", "\ufeff42", "4\u200b2", "a\u00a0b"},
		"one column only": {"42,Tea", "42;", "42\tTea", "acme|42"},
		"float":           {"42.0", "1.23457E+14"},
		"NFC":             {"cafe\u0301"},
	} {
		for _, line := range lines {
			input := "a\r\n\r\n" + line + "\r\n"
			_, err := keylist.Read(strings.NewReader(input), false)
			require.ErrorContains(t, err, "line 3 ", line)
			require.ErrorContains(t, err, want)

			list, err := keylist.Read(strings.NewReader(input), true)
			require.NoError(t, err)
			require.Equal(t, []string{"a", line}, list)
		}
	}
}

func TestExactTakesALineOfSpacesAsAKey(t *testing.T) {
	list, err := keylist.Read(strings.NewReader("\n \n"), true)
	require.NoError(t, err)
	require.Equal(t, []string{" "}, list)
}

func TestWhatCannotBeAListIsAlwaysRefused(t *testing.T) {
	for input, want := range map[string]string{
		"":                                  "the list is empty",
		"\r\n":                              "the list is empty",
		"a\r\n\r\ncaf\xe9":                  "line 3 is not UTF-8",
		"\ufeffcaf\xe9":                     "line 1 is not UTF-8",
		"4\x002\x00\n\x00":                  "line 1 is not UTF-8",
		"\xff\xfe4\x002":                    "line 1 is not UTF-8",
		"a\n" + strings.Repeat("k", 65_537): "line 2 has 65537 bytes",
	} {
		for _, exact := range []bool{false, true} {
			_, err := keylist.Read(strings.NewReader(input), exact)
			require.ErrorContains(t, err, want)
		}
	}
}
