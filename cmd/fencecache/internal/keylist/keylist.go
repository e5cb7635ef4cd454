// Package keylist reads a list of keys or tags, one on each line, as editors,
// shells and spreadsheets save it.
//
// Spaces and quotes around a key may be part of it or not, and the list cannot
// say. Invalidating a key too many costs one load, while one too few leaves an
// old value, so such a line gives every key that it could mean.
package keylist

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

// Limits on a list, which is read whole so that a bad line is found before anything is invalidated.
const (
	MaxBytes = 256 << 20
	MaxLines = 5_000_000
)

// List is what the lines mean.
type List struct {
	// Lines holds, for each line that is not blank, the line itself.
	Lines []string
	// Doubtful is the number of lines with more than one reading.
	Doubtful int
	// FirstSuspect is the number of the first line that looks like a row of a
	// table or the start of a cell of several lines, or zero.
	FirstSuspect int
}

// Read takes UTF-8, or UTF-16 with a byte order mark.
func Read(r io.Reader) (List, error) {
	var text strings.Builder
	if _, err := io.Copy(&text, io.LimitReader(transform.NewReader(r, encoding.BOMOverride(transform.Nop)), MaxBytes+1)); err != nil {
		return List{}, err
	}
	if text.Len() > MaxBytes {
		return List{}, fmt.Errorf("the list has over %d MiB; split it, or invalidate the region", MaxBytes>>20)
	}
	var list List
	number := 0
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.String()), "\n") {
		number++
		if err := list.add(line, number); err != nil {
			return List{}, fmt.Errorf("line %d %w", number, err)
		}
	}
	if len(list.Lines) == 0 {
		return list, errors.New("the list is empty")
	}
	return list, nil
}

func (l *List) add(line string, number int) error {
	bare := strings.TrimFunc(line, padding)
	switch {
	case bare == "":
		return nil
	case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
		return errors.New("is not UTF-8 text; save the list as UTF-8, or as UTF-16 with a byte order mark")
	case len(l.Lines) == MaxLines:
		return fmt.Errorf("is past the limit of %d keys; split the list, or invalidate the region", MaxLines)
	}
	if err := keys.CheckText(len(line)); err != nil {
		return err
	}
	l.Lines = append(l.Lines, line)
	if len(Readings(line)) > 1 {
		l.Doubtful++
	}
	unclosed := bare[0] == '"' && strings.Count(bare, `"`)%2 == 1
	if l.FirstSuspect == 0 && (unclosed || strings.ContainsAny(strings.TrimRight(bare, separators), separators)) {
		l.FirstSuspect = number
	}
	return nil
}

const separators = ",;\t"

// colours matches what a tool such as grep adds for a terminal.
var colours = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

// padding includes what copying from a web page or joining two files leaves behind.
func padding(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' }

// Readings lists the keys that a line could mean, beginning with the line itself.
func Readings(line string) []string {
	bare := strings.TrimFunc(colours.ReplaceAllString(line, ""), padding)
	cell := strings.TrimRightFunc(bare, func(r rune) bool { return padding(r) || strings.ContainsRune(separators, r) })
	inner := unquote(cell)
	core := strings.TrimFunc(inner, padding)

	readings := []string{line}
	for _, reading := range []string{bare, cell, inner, core, norm.NFC.String(core)} {
		if !slices.Contains(readings, reading) && keys.CheckText(len(reading)) == nil {
			readings = append(readings, reading)
		}
	}
	return readings
}

// unquote reads a CSV cell or an SQL string, in which a quote is doubled.
func unquote(cell string) string {
	for _, quotes := range [...][2]string{{`"`, `"`}, {`'`, `'`}, {"“", "”"}, {"‘", "’"}} {
		if rest, opened := strings.CutPrefix(cell, quotes[0]); opened {
			if inner, closed := strings.CutSuffix(rest, quotes[1]); closed {
				return strings.ReplaceAll(inner, quotes[1]+quotes[1], quotes[1])
			}
		}
	}
	return cell
}
