package keys

import (
	"strconv"

	"github.com/redis/rueidis"
)

// Shards is the number of parts of a region. Each lives in one Cluster slot.
const Shards = 256

const slots = 16384

// Shard is the first byte of an entry's digest.
type Shard = uint8

var hashTags, shardSlots = spreadShards()

// spreadShards gives shard i the first base-36 numeral that hashes into the
// i-th 256th of the slot space, so that any even split of the slots is an even
// split of the shards.
func spreadShards() (tags [Shards]string, slotOf [Shards]uint16) {
	for n, left := int64(0), Shards; left > 0; n++ {
		tag := "{" + strconv.FormatInt(n, 36) + "}"
		keyed := rueidis.Completed{}.SetSlot(tag)
		if shard := keyed.Slot() / (slots / Shards); tags[shard] == "" {
			tags[shard], slotOf[shard] = tag, keyed.Slot()
			left--
		}
	}
	return tags, slotOf
}

// Slot is the Cluster slot of every key of the shard.
func Slot(shard Shard) uint16 { return shardSlots[shard] }

func perShard(prefix, suffix string) *[Shards]string {
	var names [Shards]string
	for shard, tag := range hashTags {
		names[shard] = prefix + tag + suffix
	}
	return &names
}
