package outbox_test

import (
	"database/sql"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/outbox"
)

// status is an enum that is stored as a number and marshaled as a name.
type status int16

func (s status) MarshalText() ([]byte, error) { return []byte([]string{"draft", "live"}[s]), nil }

type tenantRow[ID comparable] struct {
	Tenant string
	ID     ID
}

func TestKeysThatATriggerWouldMiss(t *testing.T) {
	t.Parallel()
	const hex = "6ba7b8109dad11d180b400c04fd430c8"
	id, one := uuid.MustParse(hex), pgtype.Int8{Int64: 1, Valid: true}
	for name, test := range map[string]func(*testing.T){
		"pgtype.Int8":   missedKey(one, "1:true", int64(1), "id"),
		"pgtype.Int2":   missedKey(pgtype.Int2{Int16: 1, Valid: true}, "1:true", int16(1), "status"),
		"pgtype.Text":   missedKey(pgtype.Text{String: "a:b", Valid: true}, `a\:b:true`, "a:b", "tenant"),
		"pgtype.UUID":   missedKey(pgtype.UUID{Bytes: id, Valid: true}, hex+":true", id, "public_id"),
		"sql.NullInt64": missedKey(sql.NullInt64(one), "1:true", int64(1), "id"),
		"[16]byte":      missedKey([16]byte(id), hex, id, "public_id"),
		"enum":          missedKey(status(1), "live", int16(1), "status"),
		"field":         missedKey(tenantRow[pgtype.Int8]{"a:b", one}, `a\:b:1:true`, tenantRow[int64]{"a:b", 1}, "tenant", "id"),
	} {
		t.Run(name, test)
	}
}

// missedKey tests the refusal of a key whose text is not that of its columns, and both remedies.
func missedKey[K, Plain comparable](key K, text string, plain Plain, columns ...string) func(*testing.T) {
	return func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.exec(`ALTER TABLE prices ADD tenant text DEFAULT 'a:b', ADD status smallint DEFAULT 1,
			ADD public_id uuid DEFAULT '6ba7b810-9dad-11d1-80b4-00c04fd430c8', ADD key_text text`)
		w.exec("UPDATE prices SET key_text = $1", text)
		p := w.pod()
		write := func() { w.exec(addACent) }

		_, err := fencecache.NewRegion(p.client, "refused", fencecache.RegionConfig[K, int64]{SoftTTL: never})
		require.ErrorContains(t, err, "where its database column has")
		require.ErrorContains(t, err, "plain value")
		require.ErrorContains(t, err, "OwnKeyText")

		w.install(outbox.Trigger{Table: "prices", Region: "plain", Key: columns})
		p.requireRelayed(watch(p, "plain", fencecache.RegionConfig[Plain, int64]{}, plain), write)

		w.install(outbox.Trigger{Table: "prices", Region: "own", Key: []string{"key_text"}})
		p.requireRelayed(watch(p, "own", fencecache.RegionConfig[K, int64]{OwnKeyText: true}, key), write)
	}
}
