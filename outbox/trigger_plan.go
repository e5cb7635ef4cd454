package outbox

import (
	"fmt"
	"math"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

const noRevision = "NULL::bigint"

// triggerPlan is a checked Trigger, as the templates need it. Tables and
// functions are quoted, and key, tag and revision columns are fields of the row r.
type triggerPlan struct {
	Table, Outbox     string
	Name, Function    string
	Namespace, Region string
	Format            int
	Columns           []column
	Key               []string
	Tags              []tagTemplate
	Body              string

	escaped  bool
	revision string
}

type column struct {
	Name    string
	Integer bool
}

type triggerCase struct{ Level, Operation, Insert string }

// Cases has the function's statement for each way in which it is called, but for TRUNCATE.
func (p *triggerPlan) Cases() []triggerCase {
	var cases []triggerCase
	for _, level := range []struct{ name, before, after string }{
		{"STATEMENT", "old_rows", "new_rows"},
		{"ROW", "(SELECT OLD.*)", "(SELECT NEW.*)"},
	} {
		before, after := p.selectFrom(level.before, p.nextRevision(), false), p.selectFrom(level.after, p.revision, true)
		cases = append(cases,
			triggerCase{level.name, "INSERT", p.insertHead() + after + p.insertTail()},
			triggerCase{level.name, "UPDATE", p.insertHead() + before + "\n      UNION ALL " + after + p.insertTail()},
			triggerCase{level.name, "DELETE", p.insertHead() + before + p.insertTail()},
		)
	}
	return cases
}

// TruncateHead and TruncateTail go around the name of a table, and enqueue the tags of all its rows.
func (p *triggerPlan) TruncateHead() string {
	return p.insertHead() + "SELECT v.*, false AS present FROM ONLY"
}

// TruncateTail follows TruncateHead.
func (p *triggerPlan) TruncateTail() string {
	return lateral(p.tagValues()) + p.insertTail()
}

// nextRevision is the floor of a key whose row is gone: it refuses the row's last revision too.
func (p *triggerPlan) nextRevision() string {
	if p.revision == noRevision {
		return noRevision
	}
	return fmt.Sprintf("%[1]s + (%[1]s < %[2]d)::int", p.revision, int64(math.MaxInt64))
}

// insertHead takes a key's floor from its old row only if the statement left it no new one.
func (p *triggerPlan) insertHead() string {
	return fmt.Sprintf("INSERT INTO %s (format, namespace, kind, region, key, revision)\n"+
		"    SELECT %d, %s, kind, region, key,\n"+
		"      CASE WHEN bool_or(present) THEN max(revision) FILTER (WHERE present) ELSE max(revision) END FROM (\n      ",
		p.Outbox, p.Format, quoteLiteral(p.Namespace))
}

// insertTail drops the keys that are too long to have an entry.
func (p *triggerPlan) insertTail() string {
	return fmt.Sprintf("\n    ) AS changed WHERE octet_length(key) <= %d GROUP BY kind, region, key", keys.MaxTextBytes)
}

func (p *triggerPlan) selectFrom(rows, revision string, present bool) string {
	values := p.tagValues()
	if len(p.Key) > 0 {
		values = append(values, value(kindKey, p.Region, p.keyText(), revision))
	}
	return fmt.Sprintf("SELECT v.*, %t AS present FROM %s %s", present, rows, lateral(values))
}

func (p *triggerPlan) tagValues() []string {
	var values []string
	for _, tag := range p.Tags {
		values = append(values, value(kindTag, "", tag.sql(), noRevision))
	}
	return values
}

// keyText is fencecache.KeyText in SQL.
func (p *triggerPlan) keyText() string {
	parts := make([]string, len(p.Key))
	for i, column := range p.Key {
		parts[i] = columnText(column)
		if p.escaped {
			parts[i] = `replace(replace(` + parts[i] + `, E'\\', E'\\\\'), ':', E'\\:')`
		}
	}
	return strings.Join(parts, " || ':' || ")
}

// columnText has a fixed collation, so that columns of different ones can be joined.
func columnText(column string) string { return column + `::text COLLATE "C"` }

func value(kind, region, text, revision string) string {
	return fmt.Sprintf("(%s, %s, convert_to(%s, 'UTF8'), %s)", quoteLiteral(kind), quoteLiteral(region), text, revision)
}

func lateral(values []string) string {
	return "AS r, LATERAL (VALUES " + strings.Join(values, ", ") + ") AS v (kind, region, key, revision)"
}
