package chaos

import (
	"strconv"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

// identities are the old and the new one of a rotation. Every pod invalidates under both.
var identities = [2]fencecache.Identity{
	{Secret: []byte("the chaos checker's secret"), KeyVersion: 1},
	{Secret: []byte("the chaos checker's next secret"), KeyVersion: 2},
}

// identityOf is the index of the identity under which a pod reads.
func identityOf(pod int) int {
	if pod == rotatedPod {
		return 1
	}
	return 0
}

// entryOf is the index in entryKeys of the entry that a pod reads for a key.
func entryOf(pod, key int) int { return identityOf(pod)*keyCount + key }

// entryKeys is each key's name in Redis, under one identity and then the other.
func entryKeys() (names []string) {
	for _, id := range identities {
		space := keys.NewSpace(namespace, id.Secret, id.KeyVersion)
		for key := range keyCount {
			region := space.Region(regionName(key))
			names = append(names, region.Entry(region.Digest([]byte(strconv.Itoa(key)))))
		}
	}
	return names
}
