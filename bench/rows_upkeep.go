package main

import "time"

// fence is the wait that every invalidation of fencecache includes.
const fence = 5 * time.Millisecond

func invalidationRows() []row {
	// Small values make a million entries quick to store.
	small := byID(texts(16))
	sameCost := func(name, call string, w workload[int64, string], few string, entries int, invalidate invalidation) row {
		const many = "1,000,000 entries"
		return row{
			name: name, about: call + " by the number of entries, median of 11 calls", headline: p50, oneRound: true,
			entrants: []entrant{w.variant(few, invalidations(entries, invalidate)), w.variant(many, invalidations(1_000_000, invalidate))},
			targets:  []target{ratio(many, few, p50, atMost(1.25))},
		}
	}
	return []row{
		{
			name: "invalidate/latency", about: "one call at a time; fencecache waits for its 5 ms fence", headline: p50,
			entrants: append(standard.everyone(invalidations(1, oneKey), goRedisLocal), standard.variant("1,000 keys", invalidations(1000, allKeys))),
			targets:  []target{withinFence, ratio("1,000 keys", ours, p50, atMost(3)), overPeers(noBound)},
		},
		redisRow("invalidate/rate", "8,000 invalidations of one key each, 1,000 callers", standard, invalidationRate(widerKeys, 1000)),
		sameCost("invalidate/region", "InvalidateRegion", small, "1,000 entries", 1000, wholeRegion),
		sameCost("invalidate/tag", "InvalidateTag", tagged(small, 1), "10 entries", 10, sharedTag),
	}
}

// withinFence allows the fence, two round trips and a millisecond.
func withinFence(r *result) *verdict {
	l := r.line(string(ours))
	if l == nil {
		return nil
	}
	return figure(ours, p50, atMost(float64(fence+time.Millisecond)+2*l.value(roundTrip)))(r)
}

func memoryRows() []row {
	return []row{
		{
			name: "memory/redis", about: "Redis memory of 20,000 entries", headline: entryMemory, oneRound: true,
			entrants: standard.everyone(redisMemory(20_000), goRedisLocal),
			targets:  []target{overPeers(atMost(1.3), goRedis)},
		},
		{
			name: "memory/near", about: "live heap of an overfull near cache at its default limit of 32 MiB", headline: heapOverLimit, oneRound: true,
			entrants: []entrant{
				standard.variant("flat struct", nearHeap(products.bytes)),
				byID(listings).variant("slices and map", nearHeap(listings.bytes)),
				byID(texts(4<<10)).variant("4 KiB string", nearHeap(4<<10)),
			},
			targets: []target{
				figure("flat struct", heapOverLimit, atMost(1.25)),
				figure("slices and map", heapOverLimit, atMost(1.25)),
				figure("4 KiB string", heapOverLimit, atMost(1.25)),
			},
		},
	}
}

var churnRow = row{
	name: "churn", headline: heapGrowth, oneRound: true,
	about:    "16 readers of 20,000 keys, 2,000 new keys/s, 500 invalidations/s; the live heap of the last quarter over that of the second",
	entrants: []entrant{standard.entrant(ours, churn)},
	targets:  []target{figure(ours, heapGrowth, atMost(1.1))},
}
