package main

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fencecache/fencecache/outbox"
)

// The lock makes pods that start together take turns.
const productsSQL = `SELECT pg_advisory_xact_lock(hashtext('products schema'));
CREATE TABLE IF NOT EXISTS products (
  tenant      text,
  id          bigint,
  name        text NOT NULL,
  price_cents bigint NOT NULL,
  PRIMARY KEY (tenant, id)
);`

// migrate creates the tables, and the trigger that catches writes from outside this service.
func migrate(ctx context.Context, db *pgxpool.Pool, namespace string) error {
	tableSQL, err := outbox.TableSQL(outbox.DefaultTable)
	if err != nil {
		return err
	}
	triggerSQL, err := outbox.Trigger{
		Table: "products", Namespace: namespace, Region: productRegion,
		Key: []string{"tenant", "id"}, // the fields of productKey, in order
	}.SQL()
	if err != nil {
		return err
	}
	_, err = db.Exec(ctx, productsSQL+tableSQL+triggerSQL)
	return err
}
