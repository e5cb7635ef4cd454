package outbox_test

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/testrig/poll"
	"github.com/fencecache/fencecache/outbox"
)

func TestBareSQLReachesEveryPod(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	trigger := priceTrigger
	trigger.Revision = "cents"
	w.install(trigger)
	pods := []*pod{w.pod(), w.pod(), w.pod()}
	pods[0].relay(outbox.Config{PollInterval: never})

	before := [3]int64{10000, 10000, absent}
	for _, step := range []struct {
		sql   string
		after [3]int64
	}{
		{raisePrice, [3]int64{12000, 10000, absent}},
		{"UPDATE prices SET id = 3 WHERE id = 2", [3]int64{12000, absent, 10000}},
		{"INSERT INTO prices VALUES (1, 13000), (2, 13000) ON CONFLICT (id) DO UPDATE SET cents = 13000", [3]int64{13000, 13000, 10000}},
		{"DELETE FROM prices WHERE id = 1", [3]int64{absent, 13000, 10000}},
		{"TRUNCATE prices", [3]int64{absent, absent, absent}},
	} {
		for i, cents := range before {
			w.awaitCached(int64(i+1), cents, pods...)
		}
		w.exec(step.sql)
		w.awaitDrained()
		for _, p := range pods {
			got := [3]int64{p.price(1), p.price(2), p.price(3)}
			require.Equal(t, step.after, got, step.sql)
		}
		before = step.after
	}
}

// requireEnqueues runs a statement and takes the rows that it left, as "kind region key revision".
func (w *world) requireEnqueues(sql string, want ...string) {
	w.tb.Helper()
	w.exec(sql)
	require.ElementsMatch(w.tb, want, query[string](w, `DELETE FROM fencecache_outbox
		RETURNING concat_ws(' ', kind, nullif(region, ''), convert_from(key, 'UTF8'), revision)`), sql)
}

func TestTriggerRowsOnPlainAndPartitionedTables(t *testing.T) {
	t.Parallel()
	const columns = "CREATE TABLE items (tenant text, id int, version smallint)"
	for name, schema := range map[string]string{
		"plain": columns,
		"partitioned": columns + ` PARTITION BY LIST (tenant);
			CREATE TABLE a (version smallint, id int, tenant text); ALTER TABLE items ATTACH PARTITION a FOR VALUES IN ('a');
			CREATE TABLE rest PARTITION OF items DEFAULT`,
		"inherited": columns + "; CREATE TABLE child () INHERITS (items)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.exec(schema)
			trigger := outbox.Trigger{
				Table: "items", Namespace: w.namespace, Region: "item", Key: []string{"tenant", "id"}, Revision: "version",
				Tags: []outbox.TagColumn{{Prefix: "t:", Column: "tenant"}},
			}
			w.install(trigger)
			w.install(trigger)

			w.requireEnqueues("INSERT INTO items VALUES ('a', 1, 7)", "key item a:1 7", "tag t:a")
			w.requireEnqueues("UPDATE items SET version = 8", "key item a:1 8", "tag t:a")
			w.requireEnqueues("UPDATE items SET id = id", "key item a:1 8", "tag t:a")
			w.requireEnqueues("UPDATE items SET tenant = 'b'", "key item a:1 9", "tag t:a", "key item b:1 8", "tag t:b")
			w.requireEnqueues("UPDATE items SET id = 2 WHERE false")
			w.requireEnqueues("UPDATE items SET id = NULL", "key item b:1 9", "tag t:b")
			w.requireEnqueues("INSERT INTO items VALUES (NULL, 1, 1), (repeat('x', 70000), 1, 1)")
			w.requireEnqueues("INSERT INTO items VALUES ('c', 3, NULL)", "key item c:3", "tag t:c")
			w.requireEnqueues("DELETE FROM items WHERE id = 3", "key item c:3", "tag t:c")
			w.requireEnqueues("BEGIN; DELETE FROM items; ROLLBACK")
			w.exec("TRUNCATE items")
			require.Equal(t, []string{"t:b"}, query[string](w, "SELECT convert_from(key, 'UTF8') FROM fencecache_outbox WHERE kind = 'tag'"))
			require.Positive(t, w.rowsWhere("kind = 'region' AND region = 'item'"))

			drop, err := trigger.DropSQL()
			require.NoError(t, err)
			w.exec(drop + "TRUNCATE fencecache_outbox")
			w.requireEnqueues("INSERT INTO items VALUES ('a', 1, 7); TRUNCATE items")
		})
	}
}

func TestTriggerSeesWritesThatNameAPartitionOrItsParent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exec("CREATE TABLE items (id int) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF items FOR VALUES IN (1)")
	w.install(outbox.Trigger{Table: "items", Region: "whole", Key: []string{"id"}})
	w.install(outbox.Trigger{Table: "one", Region: "part", Key: []string{"id"}})
	w.requireEnqueues("INSERT INTO one VALUES (1)", "key whole 1", "key part 1")
	w.requireEnqueues("DELETE FROM items", "key whole 1", "key part 1")
	w.requireEnqueues("TRUNCATE one", "region whole", "region part")
	w.requireEnqueues("CREATE TABLE later PARTITION OF items FOR VALUES IN (2); INSERT INTO later VALUES (2)", "key whole 2")
}

func TestBulkWriteEnqueuesEachKeyAndTagOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exec("INSERT INTO prices SELECT i, 10000 FROM generate_series(3, 1000) AS i")
	w.install(priceTrigger)
	w.install(outbox.Trigger{Table: "prices", Tags: []outbox.TagColumn{{Column: "cents"}}})
	w.exec("UPDATE prices SET cents = 1")
	require.Equal(t, 1000, w.rowsWhere("kind = 'key'"))
	require.Equal(t, 2, w.rowsWhere("kind = 'tag'"))
}

func TestTriggerKeyTextIsGos(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exec(`CREATE TYPE size AS ENUM ('x:l'); CREATE DOMAIN inner_id AS bigint; CREATE DOMAIN outer_id AS inner_id;
		CREATE TABLE things (s text COLLATE "POSIX", v varchar COLLATE ucs_basic, n outer_id, small smallint, u uuid, b boolean, e size)`)
	for region, key := range map[string][]string{"all": {"s", "v", "n", "small", "u", "b", "e"}, "s": {"s"}, "n": {"n"}, "u": {"u"}, "b": {"b"}} {
		w.install(outbox.Trigger{Table: "things", Region: region, Key: key})
	}
	w.install(outbox.Trigger{Table: "things", Region: "struct", Key: []string{"s"}, StructKey: true})
	odd := w.connect(func(cfg *pgxpool.Config) {
		cfg.ConnConfig.RuntimeParams = map[string]string{"standard_conforming_strings": "off", "bytea_output": "escape", "search_path": ""}
	})

	type all struct {
		S, V  string
		N     int64
		Small int16
		U     uuid.UUID
		B     bool
		E     string
	}
	text := rapid.StringOfN(rapid.RuneFrom([]rune(`:\'"aZ é€😀`+"\n")), 0, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		key := all{
			text.Draw(t, "s"), text.Draw(t, "v"), rapid.Int64().Draw(t, "n"), rapid.Int16().Draw(t, "small"),
			rapid.Make[uuid.UUID]().Draw(t, "u"), rapid.Bool().Draw(t, "b"), "x:l",
		}
		_, err := odd.Exec(t.Context(), "INSERT INTO public.things VALUES ($1, $2, $3::bigint, $4, $5, $6, 'x:l')",
			key.S, key.V, key.N, key.Small, strings.ToUpper(key.U.String()), key.B)
		require.NoError(t, err)
		require.Equal(t,
			[]string{keyText(t, key), keyText(t, key.B), keyText(t, key.N), keyText(t, key.S), keyText(t, struct{ S string }{key.S}), keyText(t, key.U)},
			query[string](w, "WITH taken AS (DELETE FROM fencecache_outbox RETURNING *) SELECT convert_from(key, 'UTF8') FROM taken ORDER BY region"))
	})
}

func keyText[K comparable](t require.TestingT, key K) string {
	text, err := fencecache.KeyText(key)
	require.NoError(t, err)
	return text
}

func TestTriggerRefusesWhatItCouldNotName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exec(`CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE DOMAIN amount AS numeric; CREATE VIEW seen AS SELECT * FROM prices;
		CREATE TABLE odd (id int, padded char(5), at timestamptz, amount amount, f float8, raw bytea, list int[], folded text COLLATE blind, s text)`)
	refused := func(trigger outbox.Trigger, want string) {
		trigger.Region = "r"
		_, err := w.db.Exec(t.Context(), w.triggerSQL(trigger))
		require.ErrorContains(t, err, want)
	}
	for _, column := range []string{"padded", "at", "amount", "f", "raw", "list"} {
		refused(outbox.Trigger{Table: "odd", Key: []string{"id", column}}, "column "+column+" is of type")
	}
	id := []string{"id"}
	refused(outbox.Trigger{Table: "odd", Key: id, Tags: []outbox.TagColumn{{Column: "folded"}}}, "nondeterministic collation")
	refused(outbox.Trigger{Table: "odd", Key: id, Revision: "s"}, "not an integer")
	refused(outbox.Trigger{Table: "odd", Key: []string{"di"}}, "has no column di")
	refused(outbox.Trigger{Table: "seen", Key: id}, "not a table")
	refused(outbox.Trigger{Table: "fencecache_outbox", Key: id}, "not a table")
	refused(outbox.Trigger{Table: "odd", Key: id, Outbox: "missing"}, "does not exist")
	require.Empty(t, query[string](w, "SELECT tgname FROM pg_trigger WHERE tgrelid = 'odd'::regclass"))
}

func TestTriggerNamesTheFieldThatIsWrong(t *testing.T) {
	t.Parallel()
	for field, change := range map[string]func(*outbox.Trigger){
		"Table":     func(t *outbox.Trigger) { t.Table = "two words" },
		"Outbox":    func(t *outbox.Trigger) { t.Outbox = strings.Repeat("x", 64) },
		"Namespace": func(t *outbox.Trigger) { t.Namespace = "" },
		"Region":    func(t *outbox.Trigger) { t.Region = "" },
		"Key":       func(t *outbox.Trigger) { t.Key = nil },
		"Revision":  func(t *outbox.Trigger) { t.Revision = "\"a\x00\"" },
		"Tags":      func(t *outbox.Trigger) { t.Tags = []outbox.TagColumn{{Prefix: "\xff", Column: "id"}} },
	} {
		trigger := priceTrigger
		trigger.Namespace = "shop"
		change(&trigger)
		_, err := trigger.SQL()
		require.ErrorContains(t, err, "Trigger."+field)
	}
}

// Installed triggers are replaced and dropped by this name.
func TestTriggerNameIsStable(t *testing.T) {
	t.Parallel()
	drop, err := outbox.Trigger{Table: " Public . PRICES\r\n", Namespace: "shop", Region: "price", Key: []string{"ID"}}.DropSQL()
	require.NoError(t, err)
	require.Equal(t, `DROP FUNCTION IF EXISTS "public"."fencecache_7f91d2a12033de0d"() CASCADE;`+"\n", drop)
}

func TestAwkwardNamesStayNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const (
		schema = `"My ""Shop""; --"`
		box    = schema + `."100%s $fencecache$ 'box'"`
		table  = schema + `."It's $fencecache1$ $notify$ %I \"`
		column = `"Key.$1 '%'"`
		prefix = `it's \ $fencecache$ %s:`
	)
	w.exec("CREATE SCHEMA " + schema + "; CREATE TABLE " + table + " (" + column + ` text, "new" int, kind text, r int, found int)`)
	create, err := outbox.TableSQL(box)
	require.NoError(t, err)
	w.exec(create)
	w.install(outbox.Trigger{
		Table: table, Outbox: box, Region: "r", Key: []string{column, "new", "r", "found"},
		Tags: []outbox.TagColumn{{Prefix: prefix, Column: "kind"}},
	})
	w.exec("INSERT INTO " + table + " VALUES ('k', 1, 't', 2, 3)")
	w.exec("TRUNCATE " + table)
	require.ElementsMatch(t, []string{"k:1:2:3", prefix + "t", prefix + "t"},
		query[string](w, "SELECT convert_from(key, 'UTF8') FROM "+box+" WHERE kind <> 'region'"))

	p := w.pod()
	p.box = p.outbox(outbox.Config{Table: box})
	p.enqueue(outbox.Tags("t"))
	p.relay(outbox.Config{Table: box})
	poll.Await(t, "it is drained", func() bool { return query[int](w, "SELECT count(*) FROM "+box)[0] == 0 })
}

func TestEachRoleNeedsOnlyItsDocumentedRights(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ownerName, owner := w.role("owner", "GRANT CREATE ON SCHEMA public")
	_, writer := w.role("writer", "GRANT SELECT, UPDATE ON prices")
	_, relay := w.role("relay", "GRANT SELECT, UPDATE, DELETE ON fencecache_outbox")

	w.exec("ALTER TABLE prices OWNER TO " + ownerName)
	_, err := owner.Exec(t.Context(), w.triggerSQL(priceTrigger))
	require.ErrorContains(t, err, "may not insert")
	w.exec("GRANT INSERT ON fencecache_outbox TO " + ownerName)
	_, err = owner.Exec(t.Context(), w.triggerSQL(priceTrigger))
	require.NoError(t, err)

	_, err = writer.Exec(t.Context(), "CREATE TEMP TABLE fencecache_outbox (); "+raisePrice)
	require.NoError(t, err)
	require.Equal(t, 1, w.rowsWhere("true"))
	w.pod().relayOn(relay, outbox.Config{})
	w.awaitDrained()
}

func TestPodsMayInstallAtTheSameTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exec("DROP TABLE fencecache_outbox")
	table, err := outbox.TableSQL("")
	require.NoError(t, err)
	for _, sql := range []string{table, w.triggerSQL(priceTrigger)} {
		var pods errgroup.Group
		for range 8 {
			pods.Go(func() error {
				_, err := w.db.Exec(t.Context(), sql)
				return err
			})
		}
		require.NoError(t, pods.Wait())
	}
	w.requireEnqueues(raisePrice, "key price 1")
}
