package fencecache

import (
	"errors"
	"fmt"
	"time"

	"github.com/fencecache/fencecache/executor"
)

const (
	// minTTL catches a number of seconds or milliseconds written without its unit.
	minTTL     = 10 * time.Millisecond
	minTimeout = time.Millisecond
)

// settings checks the fields of one config struct and fills in their defaults.
type settings struct {
	of   string
	errs []error
}

func (s *settings) refuse(field, format string, args ...any) {
	s.errs = append(s.errs, fmt.Errorf("fencecache: %s.%s "+format, append([]any{s.of, field}, args...)...))
}

func (s *settings) err() error { return errors.Join(s.errs...) }

func (s *settings) duration(field string, value *time.Duration, least, fallback time.Duration) {
	switch {
	case *value == 0:
		*value = fallback
	case *value < 0:
		s.refuse(field, "is negative (%v)", *value)
	case *value < least:
		s.refuse(field, "is %v, below the least of %v; a bare number is nanoseconds, so write %d * time.Second or the like",
			*value, least, int64(*value))
	case *value > executor.MaxTTL:
		s.refuse(field, "is %v, above the limit of ten years", *value)
	}
}

func setCount[N int | int64](s *settings, field string, value *N, fallback N) {
	if *value < 0 {
		s.refuse(field, "is negative (%d)", *value)
	} else if *value == 0 {
		*value = fallback
	}
}

func (s *settings) share(field string, value, most float64) {
	if !(value >= 0 && value <= most) {
		s.refuse(field, "is %v; it must be from 0 to %v", value, most)
	}
}
