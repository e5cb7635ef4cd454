package main

import (
	"fmt"
	"slices"
)

// allRows is in the order of the report. The Cluster rows are together, so that it starts once.
func allRows(o *options) []row {
	rows := slices.Concat(
		coreRows(), hotRows(o.scale), sizeRows(), callerRows(), pressureRows(), distantRows(),
		batchSizeRows(), tagRows(), codecRows(), invalidationRows(), memoryRows(), clusterRows(),
	)
	if o.churn > 0 {
		rows = append(rows, churnRow)
	}
	return rows
}

// widerKeys is the length of a pass outside the core rows.
const widerKeys = 8000

// compared is a row that shows fencecache against the best peer, with no target.
func compared(name, about string, entrants []entrant) row {
	return row{name: name, about: about, entrants: entrants, targets: []target{overPeers(noBound)}}
}

// hotRow leaves out the libraries that have no local cache.
func hotRow[K comparable, V any](name, about string, w workload[K, V], keys, callers int) row {
	return compared(name, about, w.everyone(hotHits(keys, callers), goRedis, plain))
}

// redisRow leaves out go-redis/cache's local cache, which is only a cost where each key is read once.
func redisRow[K comparable, V any](name, about string, w workload[K, V], run scenario) row {
	return compared(name, about, w.everyone(run, goRedisLocal))
}

func (r row) aiming(targets ...target) row {
	r.targets = targets
	return r
}

func hotRows(scale float64) []row {
	const about = "hot hits as in hot-hit, "
	hits := hotHits(hotKeys, 2)
	fetch, metrics := standard, standard
	fetch.fetch, metrics.metrics = true, true
	byString := workload[string, product]{keys: stringKeys(int(max(scale, 1) * 2 * widerKeys)), values: products}
	byStruct := workload[tenantKey, product]{keys: structKeys, values: products}
	readOnly := byID(listings)
	readOnly.region.ReadOnly = true

	mutable := hotRow("mutable", about+"of a struct with slices and a map", byID(listings), hotKeys, 2).aiming(overPeers(atLeast(2)))
	mutable.entrants = append(mutable.entrants, readOnly.variant("ReadOnly", hits))
	return []row{
		{name: "harness", about: "the loop and the check of hot-hit, on a slice instead of a cache", entrants: []entrant{standard.variant("no cache", overhead)}},
		hotRow("fetch", about+"through Fetch", fetch, hotKeys, 2).aiming(overPeers(noBound), figure(ours, allocations, zero)),
		{
			name: "metrics", about: about + "with and without the OpenTelemetry SDK's metrics",
			entrants: []entrant{standard.variant("off", hits), metrics.variant("on", hits)},
			targets:  []target{ratio("on", "off", timePerOp, atMost(1.5)), figure("on", allocations, zero)},
		},
		mutable,
		hotRow("key/string/hot", about+"with string keys, which peers get ready-made", byString, hotKeys, 2),
		hotRow("key/struct/hot", about+"with struct keys", byStruct, hotKeys, 2),
		redisRow("key/string/redis", "Redis hits with string keys, 64 callers", byString, redisHits(widerKeys, 64)),
		redisRow("key/struct/redis", "Redis hits with struct keys, 64 callers", byStruct, redisHits(widerKeys, 64)),
	}
}

func sizeRows() (rows []row) {
	for _, size := range []struct {
		name        string
		bytes, keys int
	}{{"16B", 16, widerKeys}, {"4KiB", 4 << 10, 4000}, {"64KiB", 64 << 10, 600}, {"1MiB", 1 << 20, 48}} {
		w, name, of := byID(texts(size.bytes)), "value/"+size.name, " of "+asBytes(float64(size.bytes))+" strings"
		hot, callers := min(hotKeys, defaultLocalBytes/4/size.bytes), min(64, size.keys/6)
		rows = append(rows,
			hotRow(name+"/hot", fmt.Sprintf("hot hits%s, %d keys, 2 callers", of, hot), w, hot, 2),
			redisRow(name+"/redis", fmt.Sprintf("Redis hits%s, %d callers", of, callers), w, redisHits(size.keys, callers)),
			redisRow(name+"/fill", fmt.Sprintf("misses and fills%s, %d callers", of, callers), w, fills(size.keys, callers)),
		)
	}
	return rows
}

// callerRows add to the core rows, which have 2 callers for hot hits, and 1 and 64 for Redis.
func callerRows() []row {
	return []row{
		hotRow("callers/1/hot", "hot hits, 1 caller", standard, hotKeys, 1),
		hotRow("callers/64/hot", "hot hits, 64 callers", standard, hotKeys, 64),
		hotRow("callers/1000/hot", "hot hits, 1,000 callers", standard, hotKeys, 1000),
		redisRow("callers/8/redis", "Redis hits, 8 callers", standard, redisHits(widerKeys, 8)),
		redisRow("callers/1000/redis", "Redis hits, 1,000 callers", standard, redisHits(2*widerKeys, 1000)),
		redisRow("callers/1/fill", "misses and fills, 1 caller", standard, fills(1000, 1)),
		redisRow("callers/1000/fill", "misses and fills, 1,000 callers", standard, fills(widerKeys, 1000)),
	}
}

func pressureRows() []row {
	// A product takes about 500 bytes of a near cache.
	const localBytes, keys = 1 << 20, 20_000
	small := standard
	small.region.NearCacheBytes = localBytes
	const about = "20,000 cached keys, 10 times what a 1 MiB near cache holds, peers limited to 1 MiB too, 64 callers, "
	return []row{
		{
			name: "mixed-hot-writes", about: "as mixed, but the writes go to the keys that are read most", stretch: 3,
			entrants: standard.everyone(mixed(zipf), plain), targets: mixedTargets(noBound),
		},
		compared("working-set/zipf", about+"Zipf", small.everyone(workingSet(keys, zipf), plain)),
		compared("working-set/uniform", about+"uniform", small.everyone(workingSet(keys, uniform), plain)),
	}
}

func distantRows() (rows []row) {
	noNear, steady := standard, standard
	noNear.region.DisableNearCache, steady.steadyRenewal = true, true
	for _, rate := range []struct{ perSecond, stretch int }{{50, 5}, {2000, 2}} {
		run := quiet(rate.perSecond)
		rows = append(rows, row{
			name: fmt.Sprintf("quiet/%d", rate.perSecond), headline: p50, distant: true, stretch: rate.stretch,
			about:    fmt.Sprintf("%d reads/s of 100 keys read before, 1 ms from Redis", rate.perSecond),
			entrants: append(standard.everyone(run, goRedis, plain), noNear.variant("DisableNearCache", run), steady.variant("SteadyRenewal", run)),
			targets:  []target{ratio(ours, "DisableNearCache", commands, atMost(1)), overPeers(noBound)},
		})
	}
	far := redisRow("distant/redis-hit", "Redis hits, 64 callers, 1 ms from Redis", standard, redisHits(widerKeys/2, 64))
	far.distant = true
	return append(rows, far)
}

func clusterRows() []row {
	ahead := atLeast(1)
	mixed := mixedRow.aiming(mixedTargets(ahead)...)
	mixed.stretch = 3
	rows := []row{
		hotRow("hot-hit", hotHitRow.about, standard, hotKeys, 2).aiming(overPeers(ahead)),
		mixed,
		redisRow("redis-hit", "a new client reads 16,000 keys once each, 64 callers", standard, redisHits(2*widerKeys, 64)).aiming(overPeers(ahead)),
		redisRow("miss-fill", "8,000 missing keys, an instant source, 64 callers", standard, fills(widerKeys, 64)).aiming(overPeers(ahead)),
		redisRow("batch-100", batchRow.about, standard, batches(100, 3000, true)).aiming(overPeers(ahead)),
	}
	for i := range rows {
		rows[i].name, rows[i].cluster = "cluster/"+rows[i].name, true
	}
	return rows
}
