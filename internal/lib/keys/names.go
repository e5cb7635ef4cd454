package keys

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Limits on what users name.
const (
	MaxNameBytes = 200      // a namespace or a region
	MaxTextBytes = 64 << 10 // a key's text or a tag
	MaxTags      = 32       // of one entry
	MinSecret    = 16
)

const namePunctuation = ":._-/@"

// CheckName refuses a namespace or region name that would disturb a hash tag,
// a SCAN pattern or an ACL rule.
func CheckName(name string) error {
	if name == "" {
		return errors.New("must not be empty")
	}
	if len(name) > MaxNameBytes {
		return fmt.Errorf("has %d bytes; the limit is %d", len(name), MaxNameBytes)
	}
	for _, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(namePunctuation, r) {
			return fmt.Errorf("%q holds %q; use letters, digits and %s", name, r, namePunctuation)
		}
	}
	return nil
}

// CheckText refuses a key's text or a tag of the given length if it is too long.
func CheckText(length int) error {
	if length > MaxTextBytes {
		return fmt.Errorf("has %d bytes; the limit is %d", length, MaxTextBytes)
	}
	return nil
}
