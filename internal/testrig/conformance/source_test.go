package conformance

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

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

type fetched struct {
	fencecache.Result[product]
	err error
}

// fetchAsync starts a read and returns where its answer will be.
func fetchAsync(ctx context.Context, r *products, id int64, load func(context.Context, int64) (product, error)) <-chan fetched {
	done := make(chan fetched, 1)
	go func() {
		result, err := r.Fetch(ctx, id, load)
		done <- fetched{result, err}
	}()
	return done
}

func fetch(t *testing.T, r *products, id int64, db *source) fencecache.Result[product] {
	t.Helper()
	result, err := r.Fetch(t.Context(), id, db.load)
	require.NoError(t, err)
	return result
}

// warm reads a key until this pod answers it from memory.
func warm(t *testing.T, r *products, id int64, db *source) {
	t.Helper()
	for range 10_000 {
		if fetch(t, r, id, db).Tier == fencecache.TierLocal {
			return
		}
	}
	require.FailNow(t, "the key never reached the near cache")
}
