package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// print writes a command's result: as JSON with --json, else through text, whose tabs separate columns.
func (a *app) print(result any, text func(w io.Writer)) error {
	if a.json {
		return a.printJSON(result)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	text(table)
	return table.Flush()
}

func (a *app) printJSON(result any) error {
	a.printed = true
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// notef tells the user something that is not the result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, a.redact(fmt.Sprintf(format, args...)))
}

// count is a number with its noun, as in "1,200 keys".
func count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}
