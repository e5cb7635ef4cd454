package outbox

import (
	"errors"

	"github.com/fencecache/fencecache"
)

// format is the version of the rows that this release writes, and the newest
// that it reads. Stored rows and installed triggers outlive a release, so the
// meaning of a format never changes and none is ever retired.
const format = 1

const (
	kindKey    = "key"
	kindTag    = "tag"
	kindRegion = "region"
)

// row is the columns that say what to invalidate.
type row struct {
	Kind     string `json:"kind"`
	Region   string `json:"region"`
	Key      []byte `json:"key"` // a key's text or a tag; nil is NULL
	Revision *int64 `json:"revision"`
}

func keyRow(region, keyText string) row {
	return row{Kind: kindKey, Region: region, Key: []byte(keyText)}
}

// target fails for a row that no retry can apply. The error never quotes the key.
func (r row) target() (fencecache.Target, error) {
	var target fencecache.Target
	switch {
	case r.Kind == kindRegion:
		target = fencecache.RegionTarget(r.Region)
	case r.Kind != kindKey && r.Kind != kindTag:
		return target, errors.New("the kind is not key, tag or region")
	case r.Key == nil:
		return target, errors.New("the key is NULL")
	case r.Kind == kindTag:
		target = fencecache.TagTarget(string(r.Key))
	case r.Revision != nil:
		target = fencecache.BeforeTarget(r.Region, string(r.Key), *r.Revision)
	default:
		target = fencecache.KeyTarget(r.Region, string(r.Key))
	}
	return target, target.Validate()
}
