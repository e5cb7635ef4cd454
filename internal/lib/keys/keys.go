// Package keys builds every Redis key. docs/format.md lists them.
package keys

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	digestBytes = 16
	digestMark  = ":hv1:"

	// Users' region names cannot hold '#'.
	tagsRegion  = "#tags"
	fleetRegion = "#fleet"
	probeRegion = "#probe"

	generationSuffix = ":gen"
	tagSuffix        = ":tag"
)

// Kind is what a key of a region or tag holds.
type Kind uint8

// The kinds of key.
const (
	EntryKey      Kind = iota
	GenerationKey      // of a region's shard, or of all the tags of a shard
	TagKey             // the generation of one tag in one shard
	Kinds
)

// KindOf tells a key's kind from its name.
func KindOf(key string) Kind {
	switch {
	case strings.HasSuffix(key, generationSuffix):
		return GenerationKey
	case strings.HasSuffix(key, tagSuffix):
		return TagKey
	}
	return EntryKey
}

// Prefix starts every key of a namespace.
func Prefix(namespace string) string { return namespace + ":cache:" }

// FleetShard is the shard of the Fleet key.
const FleetShard Shard = 0

// Fleet is the key that lists the identities under which pods read.
func Fleet(namespace string) string {
	return Prefix(namespace) + fleetRegion + ":" + hashTags[FleetShard]
}

// Probes are keys that never exist. Naming one asks a node whether it serves the shard.
func Probes(namespace string) *[Shards]string {
	return perShard(Prefix(namespace)+probeRegion+":", "")
}

// Space is the keys of one namespace under one secret and key version.
type Space struct {
	namespace string
	version   string
	hashers   sync.Pool
	tags      Region
	allTags   *[Shards]string
}

type hasher struct {
	mac hash.Hash
	buf []byte
}

// NewSpace takes a checked namespace.
func NewSpace(namespace string, secret []byte, version int) *Space {
	secret = bytes.Clone(secret)
	s := &Space{namespace: namespace, version: "v" + strconv.Itoa(version)}
	s.hashers.New = func() any { return &hasher{mac: hmac.New(sha256.New, secret)} }
	s.tags = s.Region(tagsRegion)
	s.allTags = s.tags.Generations()
	return s
}

// Fingerprint identifies the secret and key version without revealing the secret.
func (s *Space) Fingerprint() string {
	digest := s.Region(fleetRegion).Digest(nil)
	return s.version + ":" + hex.EncodeToString(digest[:8])
}

// AllTags is the generation that every tagged entry of the shard depends on.
func (s *Space) AllTags(shard Shard) string { return s.allTags[shard] }

// TagDigest hashes a tag.
func (s *Space) TagDigest(tag string) Digest { return s.tags.Digest([]byte(tag)) }

// Tag is the key of a tag's generation in one shard.
func (s *Space) Tag(tag Digest, shard Shard) string { return s.tags.key(tag, shard, tagSuffix) }

// AppendTags adds the keys of the generations that an entry with these tags
// depends on. The order and repeats of the tags do not matter.
func (s *Space) AppendTags(names []string, shard Shard, tags []string) ([]string, error) {
	if len(tags) == 0 {
		return names, nil
	}
	if len(tags) > 1 {
		tags = slices.Compact(slices.Sorted(slices.Values(tags)))
	}
	if len(tags) > MaxTags {
		return nil, fmt.Errorf("it has %d tags; the limit is %d", len(tags), MaxTags)
	}
	names = append(slices.Grow(names, 1+len(tags)), s.AllTags(shard))
	for _, tag := range tags {
		if err := CheckText(len(tag)); err != nil {
			return nil, fmt.Errorf("a tag %w", err)
		}
		names = append(names, s.Tag(s.TagDigest(tag), shard))
	}
	return names, nil
}

// Region is the keys of one region.
type Region struct {
	space  *Space
	prefix string
	signed string
}

// Region takes a checked name.
func (s *Space) Region(name string) Region {
	return Region{
		space:  s,
		prefix: Prefix(s.namespace) + s.version + ":" + name + ":",
		signed: s.namespace + "\x00" + name + "\x00",
	}
}

// Digest is the truncated HMAC of a key's text or a tag.
type Digest [digestBytes]byte

// Shard is the shard of the entry with this digest.
func (d Digest) Shard() Shard { return d[0] }

// Digest hashes a key's text.
func (r Region) Digest(text []byte) Digest {
	h := r.space.hashers.Get().(*hasher)
	defer r.space.hashers.Put(h)
	h.buf = append(append(h.buf[:0], r.signed...), text...)
	h.mac.Reset()
	h.mac.Write(h.buf)
	h.buf = h.mac.Sum(h.buf[:0])
	return Digest(h.buf)
}

// Entry is the key of the entry with this digest.
func (r Region) Entry(digest Digest) string { return r.key(digest, digest.Shard(), "") }

func (r Region) key(digest Digest, shard Shard, suffix string) string {
	var text [2 * digestBytes]byte
	hex.Encode(text[:], digest[:])
	return r.prefix + hashTags[shard] + digestMark + string(text[:]) + suffix
}

// Generation is the key of one shard's generation.
func (r Region) Generation(shard Shard) string { return r.prefix + hashTags[shard] + generationSuffix }

// Generations is Generation for every shard.
func (r Region) Generations() *[Shards]string { return perShard(r.prefix, generationSuffix) }

// EntryPattern is the SCAN pattern of the region's entries.
func (r Region) EntryPattern() string { return r.prefix + "{*}" + digestMark + "*" }

// ShardOf finds the shard of an entry from its key.
func ShardOf(entry string) (Shard, bool) {
	_, digest, _ := strings.Cut(entry[strings.LastIndexByte(entry, '}')+1:], digestMark)
	if len(digest) != 2*digestBytes {
		return 0, false
	}
	shard, err := strconv.ParseUint(digest[:2], 16, 8)
	return Shard(shard), err == nil
}
