// Package settings checks the fields of a config struct and fills in their defaults.
package settings

import (
	"errors"
	"fmt"
	"time"
)

// Bounds on durations. The lower ones catch a number that was written without its unit.
const (
	MinTTL      = 10 * time.Millisecond
	MinTimeout  = time.Millisecond
	MaxDuration = 10 * 365 * 24 * time.Hour
)

// Checker collects the mistakes in the struct with the name Of.
type Checker struct {
	Of   string
	errs []error
}

// Refuse notes a mistake.
func (c *Checker) Refuse(field, format string, args ...any) {
	c.errs = append(c.errs, fmt.Errorf("fencecache: %s.%s "+format, append([]any{c.Of, field}, args...)...))
}

// Err has every mistake so far.
func (c *Checker) Err() error { return errors.Join(c.errs...) }

// Duration checks a duration, or gives a zero one the fallback.
func (c *Checker) Duration(field string, value *time.Duration, least, fallback time.Duration) {
	switch {
	case *value == 0:
		*value = fallback
	case *value < 0:
		c.Refuse(field, "is negative (%v)", *value)
	case *value < least:
		c.Refuse(field, "is %v, below the least of %v; a bare number is nanoseconds, so write %d * time.Second or the like",
			*value, least, int64(*value))
	case *value > MaxDuration:
		c.Refuse(field, "is %v, above the limit of ten years", *value)
	}
}

// Count checks a count, or gives a zero one the fallback.
func Count[N int | int64](c *Checker, field string, value *N, fallback N) {
	if *value < 0 {
		c.Refuse(field, "is negative (%d)", *value)
	} else if *value == 0 {
		*value = fallback
	}
}

// Share checks a fraction.
func (c *Checker) Share(field string, value, most float64) {
	if !(value >= 0 && value <= most) {
		c.Refuse(field, "is %v; it must be from 0 to %v", value, most)
	}
}
