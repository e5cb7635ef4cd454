package conn

import (
	"context"
	"fmt"

	"github.com/redis/rueidis"
)

// scanCount trades the round trips of a scan against how long each holds up Redis.
const scanCount = 500

// Visit gives fn a connection of its own to one primary, for slow work such as a scan.
func (p *Pool) Visit(ctx context.Context, addr string, fn func(rueidis.Client) error) error {
	s, err := dialSocket(ctx, addr, p.plainOption())
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", addr, p.redact(err))
	}
	defer s.close()
	return fn(s.client)
}

// Scan calls page with the keys of one server that match a pattern, a few hundred at a time.
func Scan(ctx context.Context, client rueidis.Client, pattern string, page func(names []string) error) error {
	var cursor uint64
	for {
		entry, err := client.Do(ctx, client.B().Scan().Cursor(cursor).Match(pattern).Count(scanCount).Build()).AsScanEntry()
		if err == nil {
			err = page(entry.Elements)
		}
		if cursor = entry.Cursor; err != nil || cursor == 0 {
			return err
		}
	}
}
