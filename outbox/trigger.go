package outbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

// Trigger describes how a table's rows map to cache entries, so that every
// INSERT, UPDATE, DELETE and TRUNCATE enqueues their invalidation, whichever
// program runs it. Tables and columns are named as SQL would name them.
//
// Key and tag columns must be of type smallint, integer, bigint, text, varchar,
// uuid or boolean, an enum, or a domain over those; the SQL refuses others. A
// NULL in one names no entry.
type Trigger struct {
	// Table is the table to watch. With no schema it is in public.
	Table string
	// Namespace is that of the cache's client.
	Namespace string

	// Region names the region that Key belongs to. Both may be left out if there are tags.
	Region string
	// Key lists the columns of the region's key: one, or for a struct one for each field, in order.
	Key []string
	// StructKey says that a key of one column is a struct of one field, whose
	// text is escaped. With several columns that goes without saying.
	StructKey bool
	// Revision, if set, is the integer column that RegionConfig.Revision reads.
	// Its new value becomes the key's floor, so it must never go back for a key.
	// A key that loses its row gets the floor of that row's revision plus one, so a
	// row that is inserted again needs a higher revision.
	Revision string

	// Tags are invalidated by each write too, for the old and the new row.
	// TRUNCATE fails where it could miss some: above READ COMMITTED, or under
	// row-level security that applies to the table's owner.
	Tags []TagColumn
	// TagTemplates are more Tags, each written as text with one or more columns
	// in braces, such as "user:{tenant}:{id}". A column's text is put in as it
	// is, with no escaping. Write {{ or }} for a brace that is part of the tag.
	TagTemplates []string

	// Outbox is the outbox table, as in [Config.Table].
	Outbox string
}

// TagColumn is the tag made of Prefix and then the text of Column. Braces in
// Prefix are plain text; for a tag of several columns use [Trigger.TagTemplates].
type TagColumn struct {
	Prefix, Column string
}

// SQL returns one statement that installs the trigger, and may be run again.
// Run it as the table's owner, who needs INSERT on the outbox table; writers need no such right.
func (t Trigger) SQL() (string, error) {
	plan, err := t.plan()
	if err != nil {
		return "", err
	}
	if plan.Body, err = render("function.tmpl", plan); err != nil {
		return "", err
	}
	return renderBlock("trigger.tmpl", plan)
}

// DropSQL returns a statement that removes the trigger with the same Table,
// Namespace, Region, Key and tags, in the same order. Tags come before
// TagTemplates, and the template "a:{b}" is the same tag as TagColumn{"a:", "b"}.
func (t Trigger) DropSQL() (string, error) {
	plan, err := t.plan()
	if err != nil {
		return "", err
	}
	return "DROP FUNCTION IF EXISTS " + plan.Function + "() CASCADE;\n", nil
}

func (t Trigger) check() error {
	if err := keys.CheckName(t.Namespace); err != nil {
		return fmt.Errorf("outbox: Trigger.Namespace %w", err)
	}
	if len(t.Key) == 0 {
		if len(t.Tags)+len(t.TagTemplates) == 0 || t.Region != "" || t.Revision != "" || t.StructKey {
			return errors.New("outbox: Trigger.Key is empty; name the key's columns, or else give only tags")
		}
		return nil
	}
	if err := keys.CheckName(t.Region); err != nil {
		return fmt.Errorf("outbox: Trigger.Region %w", err)
	}
	return nil
}

func (t Trigger) plan() (*triggerPlan, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	var errs []error
	note := func(field string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("outbox: Trigger.%s: %w", field, err))
		}
	}
	table, err := parseTable(t.Table)
	note("Table", err)
	box, err := parseOutboxTable(t.Outbox)
	note("Outbox", err)

	p := &triggerPlan{
		Table: table.String(), Outbox: box.String(), Namespace: t.Namespace, Region: t.Region,
		Format: format, escaped: t.StructKey || len(t.Key) > 1, revision: noRevision,
	}
	use := func(field, text string, integer bool) string {
		name, err := parseColumn(text)
		note(field, err)
		p.Columns = append(p.Columns, column{Name: name, Integer: integer})
		return "r." + quoteIdentifier(name)
	}
	for _, name := range t.Key {
		p.Key = append(p.Key, use("Key", name, false))
	}
	useTag := func(field string, tag tagTemplate) {
		for i, part := range tag.parts {
			note(field, checkLiteral(part.Prefix))
			tag.parts[i].Column = use(field, part.Column, false)
		}
		note(field, checkLiteral(tag.suffix))
		p.Tags = append(p.Tags, tag)
	}
	for _, tag := range t.Tags {
		useTag("Tags", tagTemplate{parts: []TagColumn{tag}})
	}
	for _, template := range t.TagTemplates {
		tag, err := parseTagTemplate(template)
		note("TagTemplates", err)
		useTag("TagTemplates", tag)
	}
	if t.Revision != "" {
		p.revision = use("Revision", t.Revision, true) + "::bigint"
	}

	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	// A table may feed several regions, or one region by several keys. The name
	// tells those apart, and must stay the same in every release.
	identity := append([]string{p.Table, p.Namespace, p.Region}, p.Key...)
	for _, tag := range p.Tags {
		identity = append(identity, tag.identity()...)
	}
	digest := sha256.Sum256([]byte(strings.Join(identity, "\x00")))
	p.Name = fmt.Sprintf("fencecache_%x", digest[:8])
	p.Function = tableName{table.schema, p.Name}.String()
	return p, nil
}
