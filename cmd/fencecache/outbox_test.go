package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/outbox"
)

func TestOutboxPrintsTheLibrarysSQL(t *testing.T) {
	t.Parallel()
	sh := newShell(t, fencecache.Config{Namespace: "shop"})
	trigger := outbox.Trigger{
		Table: "app.items", Namespace: "shop", Region: "item", Key: []string{"id"}, StructKey: true, Revision: "version",
		Tags: []outbox.TagColumn{{Prefix: "t:", Column: "tenant"}, {Column: "brand"}}, Outbox: "app.box",
		TagTemplates: []string{"u:{tenant},{id}:all"},
	}
	args := []string{
		"outbox", "trigger", "app.items", "--region=item", "--key=id", "--struct-key", "--revision=version",
		"--tag=t:{tenant}", "--tag={brand}", "--tag=u:{tenant},{id}:all", "--outbox-table=app.box",
	}
	install, err := trigger.SQL()
	require.NoError(t, err)
	require.Equal(t, install, sh.exits(0, args...).stdout)
	drop, err := trigger.DropSQL()
	require.NoError(t, err)
	require.Equal(t, drop, jsonOf[struct{ SQL string }](sh, 0, append(args, "--drop")...).SQL)
}

func TestOutboxRefusesBadArguments(t *testing.T) {
	t.Parallel()
	sh := newShell(t, fencecache.Config{Namespace: "shop"})
	for want, args := range map[string][]string{
		"table or trigger":     {"outbox"},
		"unknown command":      {"outbox", "tabel"},
		"not a name in SQL":    {"outbox", "table", "--outbox-table", "two words"},
		"Key is empty":         {"outbox", "trigger", "items", "--region", "item"},
		"Region must not be":   {"outbox", "trigger", "items", "--key", "id"},
		"a column in braces":   {"outbox", "trigger", "items", "--tag", "tenant"},
		"a tag is empty":       {"outbox", "trigger", "items", "--tag", ""},
		"an unmatched {":       {"outbox", "trigger", "items", "--tag", "u:{tenant:{id}"},
		"--namespace \"a b\" ": {"outbox", "trigger", "items", "--namespace", "a b"},
	} {
		out := sh.exits(exitUsage, args...)
		require.Contains(t, out.stderr, want)
		require.Empty(t, out.stdout)
	}
}
