// Package mono is the monotonic clock, as an integer that fits an atomic.
package mono

import "time"

// Time is nanoseconds since the process started.
type Time int64

var origin = time.Now()

// Now reads the clock.
func Now() Time { return Time(time.Since(origin)) }

// Std returns t as a time.Time with a monotonic reading.
func (t Time) Std() time.Time { return origin.Add(time.Duration(t)) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }
