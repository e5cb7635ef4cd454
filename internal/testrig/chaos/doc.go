// Package chaos is the history checker. Several processes, the pods, read,
// write and invalidate against one source while seeded faults are injected, and
// every read is checked against the invalidations that had returned before it
// began. docs/faults.md explains the method.
//
// A pod is this same program started again, so main or TestMain must begin with [RunPod].
package chaos
