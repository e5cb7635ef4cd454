package main

import (
	"fmt"
	"strconv"
)

// A keyKind turns key numbers into the keys that a service would have.
type keyKind[K comparable] struct {
	key    func(i int) K
	number func(K) int
	// redisKeys does what the user of a peer has to do for each call.
	redisKeys func(prefix string) func(i int) string
}

var integerKeys = keyKind[int64]{
	key:    func(i int) int64 { return int64(i) },
	number: func(id int64) int { return int(id) },
	redisKeys: func(prefix string) func(int) string {
		return func(i int) string { return joinKey(i, prefix) }
	},
}

// joinKey allocates once, which is the least that a careful user could.
func joinKey(id int, parts ...string) string {
	text := make([]byte, 0, 96)
	for _, part := range parts {
		text = append(append(text, part...), ':')
	}
	return string(strconv.AppendInt(text, int64(id), 10))
}

// stringKeys are n keys that the service already has as strings, so a peer gets them ready-made.
func stringKeys(n int) keyKind[string] {
	const stem = "catalog-item-"
	spell := func(prefix string) func(int) string {
		keys := make([]string, n)
		for i := range keys {
			keys[i] = fmt.Sprintf("%s%s%08d", prefix, stem, i)
		}
		return func(i int) string { return keys[i] }
	}
	return keyKind[string]{
		key: spell(""),
		number: func(key string) int {
			i, _ := strconv.Atoi(key[len(stem):])
			return i
		},
		redisKeys: func(prefix string) func(int) string { return spell(prefix + ":") },
	}
}

type tenantKey struct {
	Tenant string
	ID     int64
}

var tenants = [...]string{"northern-supply", "harbour-books", "atlas-tools", "meadow-foods"}

var structKeys = keyKind[tenantKey]{
	key:    func(i int) tenantKey { return tenantKey{tenants[i%len(tenants)], int64(i)} },
	number: func(key tenantKey) int { return int(key.ID) },
	redisKeys: func(prefix string) func(int) string {
		return func(i int) string { return joinKey(i, prefix, tenants[i%len(tenants)]) }
	},
}
