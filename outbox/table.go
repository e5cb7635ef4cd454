package outbox

import (
	"embed"
	"fmt"
	"strings"
	"text/template"
)

// channel is where the table announces new rows, with their namespace as the payload.
const channel = "fencecache_outbox"

//go:embed sql/*.tmpl
var templateFiles embed.FS

var templates = template.Must(template.New("").
	Funcs(template.FuncMap{"identifier": quoteIdentifier, "literal": quoteLiteral, "dollarQuote": dollarQuote}).
	ParseFS(templateFiles, "sql/*.tmpl"))

// TableSQL returns one statement that creates the outbox table unless it
// exists. Several pods may run it at once. The name is as in [Config.Table],
// and "" is [DefaultTable].
func TableSQL(name string) (string, error) {
	table, err := parseOutboxTable(name)
	if err != nil {
		return "", fmt.Errorf("outbox: the table: %w", err)
	}
	return renderBlock("table.tmpl", struct{ Table, Schema, Name, Channel string }{table.String(), table.schema, table.name, channel})
}

func render[T any](name string, data T) (string, error) {
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, name, data); err != nil {
		return "", fmt.Errorf("outbox: generating SQL: %w", err)
	}
	return strings.TrimSpace(text.String()), nil
}

// renderBlock makes a DO block, which is atomic under every driver and migration tool.
func renderBlock[T any](name string, data T) (string, error) {
	body, err := render(name, data)
	if err != nil {
		return "", err
	}
	return "DO " + dollarQuote(body) + ";\n", nil
}
