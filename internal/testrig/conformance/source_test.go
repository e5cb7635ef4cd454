package conformance

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/fencecache/fencecache"
)

// source is the database.
type source struct {
	loads atomic.Int64

	mu   sync.Mutex
	rows map[int64]product
}

func newSource() *source { return &source{rows: map[int64]product{}} }

// commit sets a product's price and raises its revision.
func (s *source) commit(id, price int64) product {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows[id] = product{ID: id, Price: price, Revision: s.rows[id].Revision + 1}
	return s.rows[id]
}

func (s *source) load(_ context.Context, id int64) (product, error) {
	s.loads.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	row, ok := s.rows[id]
	if !ok {
		return product{}, fencecache.ErrNotFound
	}
	return row, nil
}

// slowLoad is a loader that reads its row and then waits to be let go.
type slowLoad struct {
	source *source
	// read is closed once the row has been read.
	read, resume chan struct{}
	once         sync.Once
}

func (s *source) slow() *slowLoad {
	return &slowLoad{source: s, read: make(chan struct{}), resume: make(chan struct{})}
}

func (l *slowLoad) load(ctx context.Context, id int64) (product, error) {
	row, err := l.source.load(ctx, id)
	l.once.Do(func() { close(l.read) })
	select {
	case <-l.resume:
		return row, err
	case <-ctx.Done():
		return product{}, ctx.Err()
	}
}

// pricedSource has product 1 at 10000.
func pricedSource() *source {
	db := newSource()
	db.commit(1, 10000)
	return db
}

var errSourceFailed = errors.New("the source failed")

func failingLoad(context.Context, int64) (product, error) { return product{}, errSourceFailed }

// gives is a loader with a fixed answer.
func gives[V any](value V) func(context.Context, int64) (V, error) {
	return func(context.Context, int64) (V, error) { return value, nil }
}

// pricedAt is a batch loader that has every product at one price.
func pricedAt(price int64) func(context.Context, []int64) (map[int64]product, error) {
	return func(_ context.Context, ids []int64) (map[int64]product, error) {
		rows := make(map[int64]product, len(ids))
		for _, id := range ids {
			rows[id] = product{ID: id, Price: price}
		}
		return rows, nil
	}
}

// catchesUp is a replica that gives the old row once, and then the new one.
func catchesUp(old, row product) func(context.Context, int64) (product, error) {
	var asked atomic.Bool
	return func(context.Context, int64) (product, error) {
		if asked.Swap(true) {
			return row, nil
		}
		return old, nil
	}
}
