// Package keylist reads a list of keys or tags, one on each line.
//
// A misread line leaves an old value cached, so nothing is guessed: a line is
// a key exactly as it stands, or the list is refused.
package keylist

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

// A list is held in memory, so that a bad line is found before anything is invalidated.
const (
	maxBytes = 256 << 20
	maxLines = 5_000_000
)

// floatID matches an integer that a spreadsheet or a data frame has saved as a float.
var floatID = regexp.MustCompile(`^-?\d+(\.0+|(\.\d+)?[Ee]\+\d+)$`)

// Read takes UTF-8, or UTF-16 with a byte order mark, and skips blank lines.
// Unless exact is set, it refuses a line that may hold more than its key.
func Read(r io.Reader, exact bool) ([]string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, encoding.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, err
	}
	var list []string
	number := 0
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		number++
		if len(text) > maxBytes || len(list) == maxLines && line != "" {
			return nil, fmt.Errorf("the list has over %d MiB or %d lines; split it, or invalidate the region", maxBytes>>20, maxLines)
		}
		if line == "" || !exact && strings.TrimSpace(line) == "" {
			continue
		}
		if err := check(line, exact); err != nil {
			return nil, fmt.Errorf("line %d %w", number, err)
		}
		list = append(list, line)
	}
	if len(list) == 0 {
		return nil, errors.New("the list is empty")
	}
	return list, nil
}

func check(line string, exact bool) error {
	// Searching for RuneError also finds bytes that are not UTF-8.
	if strings.ContainsRune(line, utf8.RuneError) || strings.ContainsRune(line, 0) {
		return errors.New("is not UTF-8 text; save the list as UTF-8, or as UTF-16 with a byte order mark")
	}
	if doubt := doubtAbout(line); doubt != "" && !exact {
		return fmt.Errorf("(%+.60q) %s, or add --exact if every line is exactly as it should be", line, doubt)
	}
	return keys.CheckText(len(line))
}

// doubtAbout says why a line may not be the key that was meant, and how to mend it.
func doubtAbout(line string) string {
	first, _ := utf8.DecodeRuneInString(line)
	switch {
	case strings.TrimSpace(line) != line:
		return "starts or ends with white space; remove it"
	case unicode.Is(unicode.Quotation_Mark, first):
		return "starts with a quote; remove the quotes"
	case strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && !unicode.IsPrint(r) }):
		return "has a colour code or an invisible character; remove it"
	case strings.ContainsAny(line, ",;|\t"):
		return "has a comma, semicolon, | or tab, like a row of a table; pass one column only"
	case floatID.MatchString(line):
		return "looks like an integer that was saved as a float; export the column as text"
	case !norm.NFC.IsNormalString(line):
		return "has an accent apart from its letter; convert the list to Unicode NFC"
	}
	return ""
}
