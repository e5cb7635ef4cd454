package outbox_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/outbox"
)

func TestLaggingReplicaCannotBringADeletedRowBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	trigger := priceTrigger
	trigger.Revision = "cents"
	w.install(trigger)
	w.exec("UPDATE prices SET cents = 9223372036854775807 WHERE id = 2; TRUNCATE fencecache_outbox")
	w.requireEnqueues("DELETE FROM prices WHERE id = 2", "key price 2 9223372036854775807")

	p := w.pod()
	p.relay(outbox.Config{})
	w.exec("DELETE FROM prices")
	w.awaitDrained()
	_, err := p.prices.GetOrLoad(t.Context(), 1, func(context.Context, int64) (int64, error) { return 10000, nil })
	var below *fencecache.BelowFloorError
	require.ErrorAs(t, err, &below)
	require.EqualValues(t, 10001, below.Floor)
	require.Equal(t, absent, p.price(1))

	w.exec("INSERT INTO prices VALUES (1, 10001)")
	w.awaitDrained()
	require.EqualValues(t, 10001, p.price(1))
}

var shelfTrigger = outbox.Trigger{Table: "prices", Tags: []outbox.TagColumn{{Prefix: "shelf:", Column: "id"}}}

func TestTruncateFailsWhereRowSecurityHidesTags(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	name, owner := w.role("owner", "GRANT CREATE ON SCHEMA public")
	w.exec("GRANT INSERT ON fencecache_outbox TO " + name + "; ALTER TABLE prices OWNER TO " + name)
	_, err := owner.Exec(t.Context(), w.triggerSQL(shelfTrigger)+
		"ALTER TABLE prices ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY first ON prices USING (id = 1)")
	require.NoError(t, err)

	_, err = owner.Exec(t.Context(), "TRUNCATE prices")
	require.ErrorContains(t, err, "row-level security")
	_, err = owner.Exec(t.Context(), raisePrice)
	require.NoError(t, err)
	w.requireEnqueues("ALTER TABLE prices NO FORCE ROW LEVEL SECURITY", "tag shelf:1")
	w.requireEnqueues("TRUNCATE prices", "tag shelf:1", "tag shelf:2")
}

func TestTruncateFailsWhereItsSnapshotHidesTags(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	truncateAt := func(level pgx.TxIsoLevel) error {
		return pgx.BeginTxFunc(t.Context(), w.db, pgx.TxOptions{IsoLevel: level}, func(tx pgx.Tx) error {
			_, err := tx.Exec(t.Context(), "SELECT 1")
			require.NoError(t, err)
			w.exec("INSERT INTO prices SELECT count(*) + 1, 1 FROM prices; TRUNCATE fencecache_outbox")
			_, err = tx.Exec(t.Context(), "TRUNCATE prices")
			return err
		})
	}
	w.install(priceTrigger)
	require.NoError(t, truncateAt(pgx.Serializable), "a region needs no scan")

	w.install(shelfTrigger)
	require.ErrorContains(t, truncateAt(pgx.RepeatableRead), "isolation level")
	require.ErrorContains(t, truncateAt(pgx.Serializable), "isolation level")
	require.NoError(t, truncateAt(pgx.ReadCommitted))
	w.requireEnqueues("SELECT", "region price", "tag shelf:1", "tag shelf:2", "tag shelf:3")
}
