package main

import "time"

// standard is what a row uses unless it says otherwise: int64 keys and 250-byte structs.
var standard = byID(products)

const hotKeys = 1000

var (
	hotHitRow = row{
		name: "hot-hit", about: "1,000 keys read before, 2 callers", stretch: 2,
		entrants: standard.everyone(hotHits(hotKeys, 2)),
		targets:  []target{overPeers(atLeast(10)), figure(ours, allocations, zero)},
	}
	mixedRow = row{
		name: "mixed", about: "4 clients, 64 readers, Zipf over 10,000 keys, 500 writes/s to uniform keys, 2 ms source", stretch: 6,
		entrants: standard.everyone(mixed(uniform)),
		targets:  mixedTargets(atLeast(10)),
	}
	batchRow = row{
		name: "batch-100", about: "Redis hits in batches of 100, 1 caller; an op is a key; peers loop, and rueidis uses MGET",
		entrants: standard.everyone(batches(100, 10_000, true)),
		targets:  []target{overPeers(atLeast(10))},
	}
)

// mixedTargets keeps go-redis/cache's local cache apart: it is opt-in, and other clients cannot invalidate it.
func mixedTargets(b bound) []target {
	return []target{overPeers(b, aside, goRedis), overPeers(noBound, goRedisLocal), figure(ours, oldReads, zero)}
}

func coreRows() []row {
	rows := []row{
		hotHitRow,
		mixedRow,
		{
			name: "redis-hit", about: "a new client reads 100,000 keys once each, 64 callers",
			entrants: standard.everyone(redisHits(100_000, 64)),
			targets:  []target{overPeers(atLeast(2))},
		},
		{
			name: "redis-hit-1", about: "a new client reads 20,000 keys once each, 1 caller", headline: timePerOp,
			entrants: standard.everyone(redisHits(20_000, 1)),
			targets:  []target{overPeers(atMost(1.1))},
		},
		{
			name: "miss-fill", about: "20,000 missing keys, an instant source, 64 callers",
			entrants: standard.everyone(fills(20_000, 64)),
			targets:  []target{overPeers(atLeast(2))},
		},
		batchRow,
		{
			name: "stampede", about: "256 callers on 8 clients want one missing key, 20 ms source", headline: allServed,
			entrants: standard.everyone(stampede),
			targets: []target{
				figure(ours, loadsPerKey, atMost(1)),
				figure(ours, beyondSource, atMost(float64(3*time.Millisecond))),
				overPeers(noBound),
			},
		},
	}
	for i := range rows {
		rows[i].core = true
	}
	return rows
}
