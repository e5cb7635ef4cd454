package fencecache

import (
	"context"
	"fmt"

	"github.com/fencecache/fencecache/adapter"
	"github.com/fencecache/fencecache/internal/lib/keytext"
)

// Target is something for [Client.Invalidate], named without Go types. Its
// Validate method tells whether it is well-formed.
type Target = adapter.Target

// KeyTarget names an entry by its region and its key's text; see [KeyText].
func KeyTarget(region, keyText string) Target { return adapter.KeyTarget(region, keyText) }

// BeforeTarget is [KeyTarget] that also refuses later fills older than revision.
func BeforeTarget(region, keyText string, revision int64) Target {
	return adapter.BeforeTarget(region, keyText, revision)
}

// TagTarget names the entries with a tag, in every region of the namespace.
func TagTarget(tag string) Target { return adapter.TagTarget(tag) }

// RegionTarget names all entries of a region.
func RegionTarget(region string) Target { return adapter.RegionTarget(region) }

// KeyText is the text by which the CLI and the outbox name a key: an integer in
// decimal, a string as it is, a TextMarshaler's text, and a struct's fields
// joined by ':', with '\' and ':' inside a field escaped by '\'.
func KeyText[K comparable](key K) (string, error) {
	appendText, err := keytext.For[K]()
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalidKey, err)
	}
	text, err := appendText(nil, key)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalidKey, err)
	}
	return string(text), nil
}

// WithoutFenceWait returns a context whose invalidations return as soon as
// Redis has confirmed them, 5 ms sooner. This pod is still exact; other pods
// may serve the old value for up to 5 ms after the call.
func WithoutFenceWait(ctx context.Context) context.Context { return adapter.WithoutFenceWait(ctx) }
