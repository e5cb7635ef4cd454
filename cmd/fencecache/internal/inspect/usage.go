package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/conn"
	"github.com/fencecache/fencecache/internal/lib/keys"
	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// Usage is what one region takes up on one node.
type Usage struct {
	// Region is "#tags" for the generations of the namespace's tags.
	Region     string `json:"region"`
	KeyVersion string `json:"key_version"`
	Node       string `json:"node"`
	// Entries includes placeholders, and invalidated entries that have yet to expire.
	Entries     int `json:"entries"`
	Generations int `json:"generations"`
	// Bytes is nil where the server does not tell.
	Bytes *int64 `json:"bytes"`
}

// Usage scans one primary, and rests for pause after each few hundred keys.
func (s *Session) Usage(ctx context.Context, addr string, pause time.Duration) ([]Usage, error) {
	prefix := keys.Prefix(s.Config.Namespace)
	regions, measurable := map[string]*Usage{}, true
	err := s.Visit(ctx, addr, func(n Node) error {
		return conn.Scan(ctx, n, prefix+"v*", func(names []string) error {
			var owners []*Usage
			var measures rueidis.Commands
			for _, name := range names {
				head, _, ours := strings.Cut(name[len(prefix):], ":{")
				if !ours {
					continue
				}
				if regions[head] == nil {
					version, region, _ := strings.Cut(head, ":")
					regions[head] = &Usage{Region: region, KeyVersion: version, Node: addr, Bytes: new(int64)}
				}
				regions[head].count(name)
				if measurable {
					owners, measures = append(owners, regions[head]), append(measures, n.B().MemoryUsage().Key(name).Build())
				}
			}
			for i, result := range n.DoMulti(ctx, measures...) {
				size, err := result.AsInt64()
				if failure := result.NonRedisError(); failure != nil {
					return failure
				}
				*owners[i].Bytes += size
				measurable = measurable && !Denied(err) && !Unknown(err)
			}
			tasks.Sleep(ctx, pause)
			return ctx.Err()
		})
	})
	if err != nil {
		return nil, fmt.Errorf("scanning %s: %w", addr, err)
	}
	var list []Usage
	for u := range maps.Values(regions) {
		if !measurable {
			u.Bytes = nil
		}
		list = append(list, *u)
	}
	return slices.SortedFunc(slices.Values(list), Usage.Compare), nil
}

func (u *Usage) count(key string) {
	if keys.KindOf(key) == keys.EntryKey {
		u.Entries++
	} else {
		u.Generations++
	}
}

// Compare orders by region, key version and node.
func (u Usage) Compare(other Usage) int {
	return cmp.Or(cmp.Compare(u.Region, other.Region), cmp.Compare(u.KeyVersion, other.KeyVersion), cmp.Compare(u.Node, other.Node))
}
