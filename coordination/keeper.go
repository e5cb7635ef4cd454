package coordination

import (
	"context"
	"sync"
	"time"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/mono"
	"github.com/fencecache/fencecache/internal/lib/script"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

const (
	// Term is how long a lease lasts without renewal, and so how long a dead pod holds up a key.
	Term = 1500 * time.Millisecond

	renewAfter = Term / 4
	keeperTick = Term / 12
)

// Keeper renews all the leases of one client.
type Keeper struct {
	pool    *conn.Pool
	scripts *script.Set
	group   *tasks.Group

	mu   sync.Mutex
	held map[string]lease // by owner
}

type lease struct {
	key, token string
	shard      keys.Shard
	renewed    mono.Time
}

// NewKeeper starts the renewals. Stop ends them.
func NewKeeper(pool *conn.Pool, scripts *script.Set) *Keeper {
	k := &Keeper{pool: pool, scripts: scripts, group: tasks.NewGroup(), held: map[string]lease{}}
	k.group.Every(keeperTick, k.renew)
	return k
}

// Stop waits for the keeper's goroutine.
func (k *Keeper) Stop() { k.group.Stop(context.Background(), conn.ErrClosed) }

func (k *Keeper) hold(owner string, l lease) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.held[owner] = l
}

func (k *Keeper) drop(owner string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.held, owner)
}

func (k *Keeper) renew() {
	var due []*conn.Op
	now := mono.Now()
	k.mu.Lock()
	for owner, l := range k.held {
		if now.Sub(l.renewed) >= renewAfter {
			l.renewed = now
			k.held[owner] = l
			due = append(due, new(k.scripts.Renew(l.key, l.shard, l.token, owner, Term)))
		}
	}
	k.mu.Unlock()
	k.pool.Run(due...)
}
