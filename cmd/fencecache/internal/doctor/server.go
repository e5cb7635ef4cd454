package doctor

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fencecache/fencecache/cmd/fencecache/internal/inspect"
	"github.com/fencecache/fencecache/internal/lib/fence"
)

const (
	oldestTested = 7
	roundTrips   = 21
)

// hello returns the text fields of HELLO, which every account may send.
func (d *doctor) hello(ctx context.Context, n node) map[string]string {
	protocol := "3"
	if d.Option.AlwaysRESP2 {
		protocol = "2"
	}
	reply, _ := n.Send(ctx, "HELLO", protocol).AsMap()
	fields := map[string]string{}
	for name, value := range reply {
		if value.IsString() {
			fields[name], _ = value.ToString()
		}
	}
	return fields
}

func (d *doctor) version(ctx context.Context, n node) Finding {
	hello := d.hello(ctx, n)
	return judgeVersion(hello["server"], hello["version"])
}

func judgeVersion(server, version string) Finding {
	const remedy = "Use Redis 7 or later, or Valkey."
	first, _, _ := strings.Cut(version, ".")
	switch major, err := strconv.Atoi(first); {
	case err != nil:
		return found(Warn, remedy, "the server does not tell its version")
	case major < oldestTested:
		return found(Warn, remedy, "%s %s is older than any that the library is tested on", server, version)
	}
	return ok("%s %s", server, version)
}

func (d *doctor) tracking(_ context.Context, n node) Finding {
	const loss = "so a local copy lasts only 5 ms and most reads go to Redis; the promise still holds"
	switch {
	case n.Tracking:
		return ok("client tracking works, so local copies can be renewed")
	case d.Option.DisableCache || d.Option.AlwaysRESP2:
		return found(Warn, "Remove client_cache=0 and protocol=2 from the URL.", "the URL turns client tracking off, %s", loss)
	}
	return found(Warn, "Grant +client|tracking and +client|caching, or use a server or tier that has tracking.", "no client tracking, %s", loss)
}

// eviction goes by INFO, because the least-privilege account and most hosted services have no CONFIG.
func (d *doctor) eviction(ctx context.Context, n node) Finding {
	text, err := n.Send(ctx, "INFO", "memory").ToString()
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	policy := info["maxmemory_policy"]
	limit, _ := strconv.ParseUint(info["maxmemory"], 10, 64)
	const remedy = "maxmemory-policy to allkeys-lru, or to volatile-lru if Redis also holds keys that must stay."
	switch {
	case inspect.Denied(err):
		return found(Skip, "Grant +info.", "not checked: the account may not run INFO")
	case policy == "":
		return found(Skip, "Look up maxmemory and maxmemory-policy in the server's settings.", "not checked: the server does not tell its policy")
	case limit == 0:
		return found(Warn, "Set maxmemory, and "+remedy, "no maxmemory: only TTLs bound the cache, and the server can run out of memory")
	case policy == "noeviction":
		return found(Warn, "Set "+remedy, "noeviction: once %s are used, fills are refused and misses go to the source", humanize.IBytes(limit))
	case !strings.HasSuffix(policy, "-lru") && !strings.HasSuffix(policy, "-lfu"):
		return found(Warn, "Set "+remedy, "%s evicts keys in use; that is safe, but a lost generation or placeholder costs loads", policy)
	}
	return ok("%s within %s", policy, humanize.IBytes(limit))
}

func (d *doctor) roundTrip(ctx context.Context, n node) Finding {
	times := make([]time.Duration, roundTrips)
	for i := range times {
		start := time.Now()
		if err := n.Send(ctx, "TIME").NonRedisError(); err != nil {
			return unchecked(err)
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return judgeRoundTrip(times[roundTrips/2].Round(time.Microsecond))
}

func judgeRoundTrip(median time.Duration) Finding {
	const remedy = "Run doctor where the pods run. If it is as slow there, move them into Redis's zone."
	switch {
	case median >= fence.Width:
		return found(Warn, remedy, "%v from here, over the %v fence: reads stay right, but none is served from memory", median, fence.Width)
	case median >= fence.Ahead:
		return found(Warn, remedy, "%v from here, over half the %v fence: reads stay right, but some wait for a renewal", median, fence.Width)
	}
	return ok("%v from here, well within the %v fence", median, fence.Width)
}
