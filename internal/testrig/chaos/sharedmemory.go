package chaos

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// How each pod differs from the first. All but the last share their entries.
const (
	refreshingPod = iota + 1 // refreshes in the background
	reshapedPod              // has another shape and codec
	rotatedPod               // reads under the new identity
	podCount
)

const (
	// Keys below currentKeys are loaded from the source itself, the others from its lagging replica.
	currentKeys = 96
	keyCount    = 128

	maxVersions = 1 << 15
	maxSuspects = 1 << 18
)

// sharedMemory is what the driver and all pods share: the source, and what
// has been promised and seen. Go's atomics are sequentially consistent machine
// instructions, so they order events across processes as they do across
// goroutines. Nothing in it takes a lock, because a pod may die at any point.
type sharedMemory struct {
	rows [keyCount]row

	// promises counts the invalidations that have returned nil, and lastPromised is a key of the latest.
	promises, lastPromised atomic.Int64
	// era is odd while a fault may be losing keys, and rises before and after.
	era atomic.Int64
	_   [cacheLine]byte

	pods [podCount]podState

	suspectCount atomic.Int64
	suspects     [maxSuspects]suspect
}

const cacheLine = 128

// podState is what a pod reports. Its successor carries on with the counts.
type podState struct {
	reads, failedReads, loads, failedWrites atomic.Int64
	// cached is when the last round of canary reads that all hit began, and uncached when the last other one ended.
	cached, uncached atomic.Int64
	// aim is the key that the pod's first writer changes next.
	aim atomic.Int64
	_   [cacheLine]byte
}

// instant is a reading of the monotonic clock, which all processes of a machine share.
type instant = time.Duration

func now() instant {
	var ts unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts); err != nil {
		panic(err) // every supported system has this clock
	}
	return instant(ts.Nano())
}

// mapMemory maps a file, which is sparse and begins as zeros.
func mapMemory(file *os.File) (m *sharedMemory, unmap func() error, err error) {
	const size = int(unsafe.Sizeof(sharedMemory{}))
	if err := file.Truncate(int64(size)); err != nil {
		return nil, nil, err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	return (*sharedMemory)(unsafe.Pointer(unsafe.SliceData(data))), func() error { return unix.Munmap(data) }, nil
}

// newMemoryFile returns a file with no name, which pods inherit and no crash leaves behind.
func newMemoryFile() (*os.File, error) {
	file, err := os.CreateTemp("", "fencecache-chaos-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// counts sums up the pods' counts.
func (m *sharedMemory) counts() Counts {
	c := Counts{Invalidations: m.promises.Load()}
	for i := range m.pods {
		p := &m.pods[i]
		c.add(Counts{
			Reads: p.reads.Load(), FailedReads: p.failedReads.Load(),
			Loads: p.loads.Load(), FailedInvalidations: p.failedWrites.Load(),
		}, 1)
	}
	return c
}

func raise(n *atomic.Int64, to int64) {
	for old := n.Load(); old < to && !n.CompareAndSwap(old, to); {
		old = n.Load()
	}
}
