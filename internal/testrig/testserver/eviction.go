package testserver

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

const (
	fillerBytes = 32 << 10
	fillerRoom  = 16 * fillerBytes
)

// Evict has a primary evict keys under allkeys-random, by writing filler keys
// that begin with prefix for as long as more returns true. On a Cluster the
// prefix needs a hash tag that the node serves.
func (n *Node) Evict(ctx context.Context, prefix string, more func() bool) (err error) {
	memory, err := n.Info(ctx, "memory")
	if err != nil {
		return err
	}
	used, _ := strconv.Atoi(memory["used_memory"])
	uncounted, _ := strconv.Atoi(memory["mem_not_counted_for_evict"])
	if err := n.LimitMemory(ctx, used-uncounted+fillerRoom, "allkeys-random"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.LimitMemory(ctx, 0, "noeviction")) }()

	filler := strings.Repeat("x", fillerBytes)
	for i := 0; more(); i++ {
		err := n.Do(ctx, "SET", prefix+":filler:"+strconv.Itoa(i), filler, "PX", "1000").Error()
		// Growing buffers can leave a server full with nothing more to evict.
		if reply, ok := rueidis.IsRedisErr(err); err != nil && (!ok || !strings.HasPrefix(reply.Error(), "OOM")) {
			return fmt.Errorf("%s: write a filler: %w", n.Addr, err)
		}
	}
	return nil
}
