package outbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fencecache/fencecache"
)

// Invalidation is what a write makes old: any number of keys, tags and regions.
// The zero value is nothing. A fault in making one, such as a key over 64 KiB,
// is reported by the call that takes it, before anything is written.
//
// It holds copies of its arguments, so the caller may reuse their memory at once.
type Invalidation struct {
	rows       []row
	namespaces []string // of the regions that it was made from
	err        error
}

// Keys invalidates entries of a region.
func Keys[K comparable, V any](region *fencecache.Region[K, V], keys ...K) Invalidation {
	if region == nil {
		return Invalidation{err: errors.New("outbox: the region is nil")}
	}
	inv := Invalidation{rows: make([]row, len(keys)), namespaces: []string{region.Client().Namespace()}}
	for i, key := range keys {
		text, err := fencecache.KeyText(key)
		if err != nil {
			return Invalidation{err: err}
		}
		inv.rows[i] = keyRow(region.Name(), text)
	}
	return inv
}

// Before invalidates an entry and refuses later fills older than revision, as
// Region.InvalidateBefore does. The revision must be one that the transaction commits.
func Before[K comparable, V any](region *fencecache.Region[K, V], key K, revision int64) Invalidation {
	inv := Keys(region, key)
	if inv.err == nil {
		inv.rows[0].Revision = &revision
	}
	return inv
}

// Region invalidates every entry of a region.
func Region[K comparable, V any](region *fencecache.Region[K, V]) Invalidation {
	inv := Keys(region)
	if inv.err == nil {
		inv.rows = NamedRegion(region.Name()).rows
	}
	return inv
}

// Tags invalidates the entries with any of the tags, in every region of the namespace.
// The empty string is a tag like any other, because RegionConfig.Tags may give it.
func Tags(tags ...string) Invalidation {
	inv := Invalidation{rows: make([]row, len(tags))}
	for i, tag := range tags {
		inv.rows[i] = row{Kind: kindTag, Key: []byte(tag)}
	}
	return inv
}

// NamedKeys is [Keys] for a writer that lacks the region's Go types; see [fencecache.KeyText].
func NamedKeys(region string, keyTexts ...string) Invalidation {
	inv := Invalidation{rows: make([]row, len(keyTexts))}
	region = strings.Clone(region)
	for i, text := range keyTexts {
		inv.rows[i] = keyRow(region, text)
	}
	return inv
}

// NamedRegion is [Region] for a writer that lacks the region's Go types.
func NamedRegion(region string) Invalidation {
	return Invalidation{rows: []row{{Kind: kindRegion, Region: strings.Clone(region)}}}
}

// Join makes one invalidation of several.
func Join(parts ...Invalidation) Invalidation {
	var all Invalidation
	for _, part := range parts {
		all.rows = append(all.rows, part.rows...)
		all.namespaces = slices.Compact(append(all.namespaces, part.namespaces...))
		all.err = cmp.Or(all.err, part.err)
	}
	return all
}

// targets also checks that every row is valid and belongs to the namespace.
func (inv Invalidation) targets(namespace string) ([]fencecache.Target, error) {
	if inv.err != nil {
		return nil, inv.err
	}
	for _, theirs := range inv.namespaces {
		if theirs != namespace {
			return nil, fmt.Errorf("outbox: a region of namespace %q was given to the outbox of namespace %q", theirs, namespace)
		}
	}
	targets := make([]fencecache.Target, len(inv.rows))
	for i, r := range inv.rows {
		var err error
		if targets[i], err = r.target(); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// withoutFloors is safe to apply whether or not the transaction committed. A
// floor at a revision that was rolled back would refuse every load of its key.
func (inv Invalidation) withoutFloors() Invalidation {
	inv.rows = slices.Clone(inv.rows)
	for i := range inv.rows {
		inv.rows[i].Revision = nil
	}
	return inv
}
