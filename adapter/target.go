package adapter

import (
	"fmt"
	"strings"
	"time"

	"github.com/fencecache/fencecache/internal/lib/envelope"
	"github.com/fencecache/fencecache/internal/lib/keys"
)

type targetKind uint8

const (
	keyTarget targetKind = iota
	tagTarget
	regionTarget
)

// Target is something to invalidate, named without Go types. It is comparable.
type Target struct {
	kind     targetKind
	region   string
	text     string
	floor    envelope.Revision
	floorTTL time.Duration
}

// KeyTarget names an entry by its region and its key's text.
func KeyTarget(region, keyText string) Target {
	return Target{kind: keyTarget, region: strings.Clone(region), text: strings.Clone(keyText)}
}

// BeforeTarget is KeyTarget that also refuses later fills older than revision.
func BeforeTarget(region, keyText string, revision int64) Target {
	t := KeyTarget(region, keyText)
	t.floor = envelope.Revision{N: revision, Set: true}
	return t
}

// TagTarget names the entries with a tag, in every region of the namespace.
func TagTarget(tag string) Target { return Target{kind: tagTarget, text: strings.Clone(tag)} }

// RegionTarget names all entries of a region.
func RegionTarget(region string) Target {
	return Target{kind: regionTarget, region: strings.Clone(region)}
}

// Validate returns an error that matches ErrInvalidKey if no entry can have such a name.
func (t Target) Validate() error {
	if t.kind != tagTarget {
		if err := keys.CheckName(t.region); err != nil {
			return fmt.Errorf("%w: the region's name %w", ErrInvalidKey, err)
		}
	}
	return checkText(len(t.text))
}

func checkText(length int) error {
	if err := keys.CheckText(length); err != nil {
		return fmt.Errorf("%w: a key or tag %w", ErrInvalidKey, err)
	}
	return nil
}

// removal is one Redis key to invalidate: an entry or a generation.
type removal struct {
	key   string
	shard keys.Shard
	// wider is a generation whose removal covers this one, unless this is the widest.
	wider    func(keys.Shard) string
	floor    envelope.Revision
	floorTTL time.Duration
	target   int // its index among the targets
}

// expand turns valid targets into the removals of one identity.
func (b *Backend) expand(removals []removal, space *keys.Space, targets []Target) []removal {
	var name string
	var region keys.Region
	var generation func(keys.Shard) string
	for i, t := range targets {
		first := len(removals)
		if t.kind != tagTarget && t.region != name {
			name, region = t.region, space.Region(t.region)
			generation = region.Generation
		}
		switch t.kind {
		case keyTarget:
			digest := region.Digest([]byte(t.text))
			removals = append(removals, removal{
				key: region.Entry(digest), shard: digest.Shard(), wider: generation,
				floor: t.floor, floorTTL: max(t.floorTTL, b.cfg.FloorTTL),
			})
		case tagTarget:
			digest := space.TagDigest(t.text)
			removals = everyShard(removals, func(s keys.Shard) string { return space.Tag(digest, s) }, space.AllTags)
		case regionTarget:
			removals = everyShard(removals, generation, nil)
		}
		for j := range removals[first:] {
			removals[first+j].target = i
		}
	}
	return removals
}

func everyShard(removals []removal, key, wider func(keys.Shard) string) []removal {
	for i := range keys.Shards {
		shard := keys.Shard(i)
		removals = append(removals, removal{key: key(shard), shard: shard, wider: wider})
	}
	return removals
}
