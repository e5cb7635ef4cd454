package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/outbox"
)

func (a *app) outboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "outbox", Short: "Print the SQL of the outbox table or of a trigger",
		Long: `Print SQL for psql or a migration. It connects to nothing. Name tables and
columns as you would in SQL; a table with no schema is in public.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say which SQL to print: table or trigger") },
	}
	cmd.AddCommand(a.outboxTableCommand(), a.outboxTriggerCommand())
	return cmd
}

func (a *app) outboxTableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "table", Short: "Print the SQL that creates the outbox table", Args: cobra.NoArgs,
		Example: "  fencecache outbox table | psql",
	}
	table := a.addOutboxTable(cmd)
	cmd.RunE = func(*cobra.Command, []string) error { return a.printSQL(outbox.TableSQL(table.value())) }
	return cmd
}

func (a *app) outboxTriggerCommand() *cobra.Command {
	var trigger outbox.Trigger
	var key []string
	var drop bool
	cmd := &cobra.Command{
		Use: "trigger TABLE", Short: "Print the SQL that makes every write to a table invalidate", Args: cobra.ExactArgs(1),
		Example: `  fencecache outbox trigger products --region product --key tenant,id | psql
  fencecache outbox trigger tenants --tag 'tenant:{name}' | psql
  fencecache outbox trigger users --tag 'user:{tenant}:{id}' | psql`,
	}
	table := a.addOutboxTable(cmd)
	flags := cmd.Flags()
	flags.StringVar(&trigger.Region, "region", "", "`NAME` of the region")
	flags.StringArrayVar(&key, "key", nil, "`COLUMNS` of the key, in the order of its struct's fields")
	flags.BoolVar(&trigger.StructKey, "struct-key", false, "the key is a struct of one field")
	flags.StringVar(&trigger.Revision, "revision", "", "`COLUMN` whose new value becomes the key's floor")
	flags.StringArrayVar(&trigger.TagTemplates, "tag", nil, "a tag to invalidate: a `TEMPLATE` with columns in braces, and {{ or }} for a brace; may be repeated")
	flags.BoolVar(&drop, "drop", false, "print the SQL that removes this trigger")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		trigger.Table, trigger.Outbox, trigger.Namespace = args[0], table.value(), a.connection.namespace.value()
		if err := keys.CheckName(trigger.Namespace); err != nil {
			return usagef("%s %w", a.connection.namespace.name(), err)
		}
		for _, list := range key {
			trigger.Key = append(trigger.Key, splitColumns(list)...)
		}
		if drop {
			return a.printSQL(trigger.DropSQL())
		}
		return a.printSQL(trigger.SQL())
	}
	return cmd
}

// splitColumns splits at the commas outside double quotes. The flag package's own lists would drop the quotes.
func splitColumns(list string) (columns []string) {
	quoted, start := false, 0
	for i, r := range list {
		if quoted = quoted != (r == '"'); r == ',' && !quoted {
			columns, start = append(columns, list[start:i]), i+1
		}
	}
	return append(columns, list[start:])
}

func (a *app) printSQL(sql string, err error) error {
	switch {
	case err != nil:
		return &exitError{exitUsage, err}
	case a.json:
		return a.printJSON(struct {
			SQL string `json:"sql"`
		}{sql})
	}
	_, err = io.WriteString(a.stdout, sql)
	return err
}

func (a *app) addOutboxTable(cmd *cobra.Command) *setting {
	return a.addSetting(cmd, "outbox-table", "`TABLE` of the outbox, "+outbox.DefaultTable+" if unset")
}

func (a *app) addSetting(cmd *cobra.Command, name, usage string) *setting {
	s := &setting{flag: name, getenv: a.getenv}
	cmd.Flags().StringVar(&s.given, name, "", usage+" ($"+s.variable()+")")
	return s
}
