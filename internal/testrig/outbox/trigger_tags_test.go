package outbox_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/outbox"
)

func TestTagTemplateRows(t *testing.T) {
	t.Parallel()
	const columns = `CREATE TABLE users (tenant text COLLATE "POSIX", name varchar COLLATE ucs_basic, "a}b" int)`
	for name, schema := range map[string]string{
		"plain":     columns,
		"inherited": columns + "; CREATE TABLE child () INHERITS (users)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.exec(schema)
			trigger := outbox.Trigger{Table: "users", TagTemplates: []string{"user:{tenant}:{Name}:posts", `{{{"a}b"}}}{tenant}`}}
			w.install(trigger)
			w.install(trigger)

			w.requireEnqueues("INSERT INTO users VALUES ('a:b', 'ann', 7)", "tag user:a:b:ann:posts", "tag {7}a:b")
			w.requireEnqueues("UPDATE users SET name = ''", "tag user:a:b:ann:posts", "tag user:a:b::posts", "tag {7}a:b")
			w.requireEnqueues("INSERT INTO users VALUES ('c', NULL, 8)", "tag {8}c")
			w.requireEnqueues("DELETE FROM users WHERE tenant = 'c'", "tag {8}c")
			w.requireEnqueues("TRUNCATE users", "tag user:a:b::posts", "tag {7}a:b")

			w.drop(trigger)
			w.requireEnqueues("INSERT INTO users VALUES ('a', 'ann', 7)")
		})
	}
}

func (w *world) drop(trigger outbox.Trigger) {
	w.tb.Helper()
	trigger.Namespace = w.namespace
	sql, err := trigger.DropSQL()
	require.NoError(w.tb, err)
	w.exec(sql)
}

func TestTemplateTextStaysText(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const text = `'); -- it's \ "é" $fencecache$ $fencecache1$ %s %I $1` + "\n"
	odd := w.connect(func(cfg *pgxpool.Config) { cfg.ConnConfig.RuntimeParams["standard_conforming_strings"] = "off" })
	_, err := odd.Exec(t.Context(), w.triggerSQL(outbox.Trigger{Table: "prices", TagTemplates: []string{text + "{id}" + text + "{cents}" + text}}))
	require.NoError(t, err)

	w.requireEnqueues("DELETE FROM prices WHERE id = 1", "tag "+text+"1"+text+"10000"+text)
	w.requireEnqueues("TRUNCATE prices", "tag "+text+"2"+text+"10000"+text)
}

func TestEveryColumnOfATemplateIsChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exec("CREATE TABLE odd (id int, at timestamptz)")
	for template, want := range map[string]string{"{at}:{id}": "column at is of type", "{app}:{id}": "has no column app"} {
		_, err := w.db.Exec(t.Context(), w.triggerSQL(outbox.Trigger{Table: "odd", TagTemplates: []string{template}}))
		require.ErrorContains(t, err, want)
	}
}

func TestDoubledBracesDropATriggerWhosePrefixHasBraces(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install(outbox.Trigger{Table: "prices", Tags: []outbox.TagColumn{{Prefix: "p:{cents}:", Column: "id"}}})
	w.install(outbox.Trigger{Table: "prices", TagTemplates: []string{"p:{cents}:{id}"}})
	w.requireEnqueues("DELETE FROM prices WHERE id = 1", "tag p:{cents}:1", "tag p:10000:1")
	w.drop(outbox.Trigger{Table: "prices", TagTemplates: []string{"p:{{cents}}:{id}"}})
	w.requireEnqueues("DELETE FROM prices WHERE id = 2", "tag p:10000:2")
}

// watch makes a region in which one key stands for price 1, and returns a read of that key.
func watch[K comparable](p *pod, name string, cfg fencecache.RegionConfig[K, int64], key K) (read func() int64) {
	tb := p.w.tb
	tb.Helper()
	cfg.SoftTTL, cfg.HardTTL = never, never
	region, err := fencecache.NewRegion(p.client, name, cfg)
	require.NoError(tb, err)
	return func() int64 {
		cents, err := region.GetOrLoad(tb.Context(), key, func(ctx context.Context, _ K) (int64, error) { return p.load(ctx, 1) })
		require.NoError(tb, err)
		return cents
	}
}

// requireRelayed checks that price 1 stays cached through a write, until the relay has applied the write's rows.
func (p *pod) requireRelayed(read func() int64, write func()) {
	w := p.w
	w.tb.Helper()
	old := read()
	write()
	require.Equal(w.tb, old, read())
	stop := p.relay(outbox.Config{})
	defer stop()
	w.awaitDrained()
	require.Equal(w.tb, old+1, read())
}

const addACent = "UPDATE prices SET cents = cents + 1 WHERE id = 1"

func TestTagOfSeveralColumnsReachesItsEntry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exec("ALTER TABLE prices ADD tenant text DEFAULT 'acme'")
	w.install(outbox.Trigger{Table: "prices", TagTemplates: []string{"user:{tenant}:{id}"}})
	p := w.pod()
	read := watch(p, "tagged", fencecache.RegionConfig[int64, int64]{
		Tags: func(id int64) []string { return []string{fmt.Sprintf("user:acme:%d", id)} },
	}, 1)
	p.requireRelayed(read, func() { w.exec(addACent) })
}

// A Tags function may give "", so every kind of writer must be able to name it.
func TestTheEmptyTagReachesItsEntry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.pod()
	read := watch(p, "tagged", fencecache.RegionConfig[int64, int64]{Tags: func(int64) []string { return []string{""} }}, 1)
	p.requireRelayed(read, func() {
		w.exec(addACent)
		p.enqueue(outbox.Tags(""))
	})

	w.exec("ALTER TABLE prices ADD tenant text DEFAULT ''")
	w.install(outbox.Trigger{Table: "prices", TagTemplates: []string{"{tenant}"}})
	p.requireRelayed(read, func() { w.exec(addACent) })
}
