package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/outbox"
)

const productRegion = "product"

// productKey holds every input of the loader, so tenants never share an entry.
type productKey struct {
	Tenant string
	ID     int64
}

type product struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	PriceCents int64  `json:"price_cents"`
}

func tenantTag(tenant string) string { return "tenant:" + tenant }

// catalog is the products table behind its cache.
type catalog struct {
	db     *pgxpool.Pool
	cache  *fencecache.Region[productKey, product]
	outbox *outbox.Outbox
}

func newCatalog(client *fencecache.Client, db *pgxpool.Pool) (*catalog, error) {
	cache, err := fencecache.NewRegion(client, productRegion, fencecache.RegionConfig[productKey, product]{
		SoftTTL: 10 * time.Minute,
		Tags:    func(key productKey) []string { return []string{tenantTag(key.Tenant)} },
	})
	if err != nil {
		return nil, err
	}
	box, err := outbox.New(client, outbox.Config{})
	if err != nil {
		return nil, err
	}
	return &catalog{db: db, cache: cache, outbox: box}, nil
}

func (c *catalog) get(ctx context.Context, key productKey) (fencecache.Result[product], error) {
	return c.cache.Fetch(ctx, key, func(ctx context.Context, key productKey) (product, error) {
		found, err := c.load(ctx, []productKey{key})
		p, ok := found[key]
		if err == nil && !ok {
			err = fencecache.ErrNotFound
		}
		return p, err
	})
}

// getMany leaves out the products that do not exist.
func (c *catalog) getMany(ctx context.Context, keys []productKey) (map[productKey]product, error) {
	return c.cache.GetOrLoadMany(ctx, keys, c.load)
}

// load gets only the keys that are not cached, and takes one query for them all.
func (c *catalog) load(ctx context.Context, keys []productKey) (map[productKey]product, error) {
	tenants, ids := make([]string, len(keys)), make([]int64, len(keys))
	for i, key := range keys {
		tenants[i], ids[i] = key.Tenant, key.ID
	}
	rows, err := c.db.Query(ctx, `SELECT tenant, id, name, price_cents FROM products
		JOIN unnest($1::text[], $2::bigint[]) AS wanted (tenant, id) USING (tenant, id)`, tenants, ids)
	if err != nil {
		return nil, err
	}
	found := make(map[productKey]product, len(keys))
	var tenant string
	var p product
	_, err = pgx.ForEachRow(rows, []any{&tenant, &p.ID, &p.Name, &p.PriceCents}, func() error {
		found[productKey{tenant, p.ID}] = p
		return nil
	})
	return found, err
}

// put returns once every pod reads the new product. The trigger alone would get there a few milliseconds later.
func (c *catalog) put(ctx context.Context, tenant string, p product) error {
	return c.outbox.Transact(ctx, c.db, pgx.TxOptions{}, func(tx pgx.Tx) (outbox.Invalidation, error) {
		_, err := tx.Exec(ctx, `INSERT INTO products (tenant, id, name, price_cents) VALUES ($1, $2, $3, $4)
			ON CONFLICT (tenant, id) DO UPDATE SET name = $3, price_cents = $4`, tenant, p.ID, p.Name, p.PriceCents)
		return outbox.Keys(c.cache, productKey{tenant, p.ID}), err
	})
}

// purge deletes a tenant's products, and waits only for the one tag that covers their entries.
// The trigger also enqueues a row for each product, which the relay applies afterwards.
func (c *catalog) purge(ctx context.Context, tenant string) error {
	return c.outbox.Transact(ctx, c.db, pgx.TxOptions{}, func(tx pgx.Tx) (outbox.Invalidation, error) {
		_, err := tx.Exec(ctx, "DELETE FROM products WHERE tenant = $1", tenant)
		return outbox.Tags(tenantTag(tenant)), err
	})
}
