// Package fencecache is cache-aside on Redis for services that run as many pods.
// It has one promise:
//
// Once an invalidation has returned without error, no read that starts later,
// on any pod, returns the old value.
//
// That covers Redis, in-process copies, shared loads, background refreshes and
// stale fallbacks. It rests on a loader that reads committed data, and on a key
// that holds every input of its loader. Its price is 5 ms per invalidation call.
//
// [Open] a [Client], make a [Region] for each kind of value with [NewRegion],
// read through [Region.GetOrLoad], and call [Region.Invalidate] after each commit.
package fencecache
