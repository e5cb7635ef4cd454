package outbox

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// tagTemplate is a tag made of columns and the text around them. It has at least one column.
type tagTemplate struct {
	parts  []TagColumn
	suffix string
}

// templateToken is a doubled brace, a column in braces, or one character. A
// column's name may hold braces between double quotes.
var templateToken = regexp.MustCompile(`(?s)\{\{|\}\}|\{(?:"[^"]*"|[^{}"])*\}|.`)

func parseTagTemplate(template string) (tagTemplate, error) {
	const example = "as in 'tenant:{tenant_id}'"
	if template == "" {
		return tagTemplate{}, errors.New("a tag is empty; give a column in braces, " + example)
	}
	var parts []TagColumn
	var text strings.Builder
	for _, token := range templateToken.FindAllString(template, -1) {
		switch {
		case token == "{" || token == "}":
			return tagTemplate{}, fmt.Errorf("%q has an unmatched %s; for a brace that is part of the tag, write %[2]s%[2]s", template, token)
		case token == "{}":
			return tagTemplate{}, fmt.Errorf("%q has empty braces; name a column in them, %s", template, example)
		case token == "{{" || token == "}}":
			text.WriteByte(token[0])
		case token[0] == '{':
			parts = append(parts, TagColumn{Prefix: text.String(), Column: token[1 : len(token)-1]})
			text.Reset()
		default:
			text.WriteString(token)
		}
	}
	if len(parts) == 0 {
		return tagTemplate{}, fmt.Errorf("%q needs a column in braces, %s", template, example)
	}
	return tagTemplate{parts, text.String()}, nil
}

// identity goes into the trigger's name, so it must stay the same in every
// release. Pieces after the first column are joined by a byte that is not UTF-8,
// which tells one tag of two columns from two tags of one.
func (t tagTemplate) identity() []string {
	var pieces []string
	for _, part := range t.parts {
		pieces = append(pieces, part.Prefix, part.Column)
	}
	if t.suffix != "" {
		pieces = append(pieces, t.suffix)
	}
	return []string{pieces[0], strings.Join(pieces[1:], "\xff")}
}

// sql is an expression for the tag, which is NULL if a column is.
func (t tagTemplate) sql() string {
	var terms []string
	for _, part := range t.parts {
		terms = append(terms, quoteLiteral(part.Prefix), columnText(part.Column))
	}
	if t.suffix != "" {
		terms = append(terms, quoteLiteral(t.suffix))
	}
	return strings.Join(terms, " || ")
}
