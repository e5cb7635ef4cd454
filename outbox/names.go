package outbox

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// DefaultTable is the outbox table unless another is named.
const DefaultTable = "public.fencecache_outbox"

// PostgreSQL would silently cut a longer name short.
const maxIdentifierBytes = 63

const identifierPattern = `\s*("(?:[^"\x00]|"")+"|[\pL_][\pL\pN_$]*)\s*`

var (
	columnSyntax = regexp.MustCompile(`^` + identifierPattern + `$`)
	tableSyntax  = regexp.MustCompile(`^(?:` + identifierPattern + `\.)?` + identifierPattern + `$`)
)

// tableName always has a schema, so that no session's search_path changes what it means.
type tableName struct{ schema, name string }

func (t tableName) String() string { return pgx.Identifier{t.schema, t.name}.Sanitize() }

func parseOutboxTable(text string) (tableName, error) { return parseTable(cmp.Or(text, DefaultTable)) }

func parseTable(text string) (tableName, error) {
	parts, err := parseName(tableSyntax, text)
	if err != nil {
		return tableName{}, err
	}
	return tableName{schema: cmp.Or(parts[0], "public"), name: parts[1]}, nil
}

func parseColumn(text string) (string, error) {
	parts, err := parseName(columnSyntax, text)
	if err != nil {
		return "", err
	}
	return parts[0], nil
}

// parseName reads identifiers as PostgreSQL does: exactly if quoted, else with ASCII letters in lower case.
func parseName(syntax *regexp.Regexp, text string) ([]string, error) {
	match := syntax.FindStringSubmatch(text)
	if match == nil || !utf8.ValidString(text) {
		return nil, fmt.Errorf("%q is not a name in SQL; put double quotes around a part with other than letters, digits and _", text)
	}
	parts := match[1:]
	for i, part := range parts {
		if strings.HasPrefix(part, `"`) {
			parts[i] = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
		} else {
			parts[i] = strings.Map(lowerASCII, part)
		}
		if len(parts[i]) > maxIdentifierBytes {
			return nil, fmt.Errorf("%q is longer than PostgreSQL's %d bytes", parts[i], maxIdentifierBytes)
		}
	}
	return parts, nil
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}

func quoteIdentifier(name string) string { return pgx.Identifier{name}.Sanitize() }

// checkLiteral refuses what PostgreSQL's text cannot hold.
func checkLiteral(text string) error {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fmt.Errorf("%q must be UTF-8 with no NUL", text)
	}
	return nil
}

// quoteLiteral means the same whatever standard_conforming_strings is.
func quoteLiteral(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

// dollarQuote picks a delimiter that the body does not hold.
func dollarQuote(body string) string {
	tag := "$fencecache$"
	for i := 1; strings.Contains(body, tag); i++ {
		tag = fmt.Sprintf("$fencecache%d$", i)
	}
	return tag + "\n" + body + "\n" + tag
}
