package fence

import (
	"slices"
	"sync"

	"github.com/fencecache/fencecache/internal/lib/tasks"
)

// Watchers wakes goroutines that wait for keys to change. The zero value works.
type Watchers struct {
	mu    sync.Mutex
	byKey map[string][]*Watch
}

// Watch is one goroutine's interest in some keys.
type Watch struct {
	// Woken is signalled when one of the keys may have changed.
	Woken chan struct{}

	of      *Watchers
	names   []string
	changed map[string]bool
}

// Watch must be followed by the result's Stop.
func (w *Watchers) Watch(names []string) *Watch {
	watch := &Watch{Woken: make(chan struct{}, 1), of: w, names: names}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey == nil {
		w.byKey = map[string][]*Watch{}
	}
	for _, name := range names {
		w.byKey[name] = append(w.byKey[name], watch)
	}
	return watch
}

// Changed returns the keys that may have changed since the last call.
func (watch *Watch) Changed() map[string]bool {
	watch.of.mu.Lock()
	defer watch.of.mu.Unlock()
	changed := watch.changed
	watch.changed = nil
	return changed
}

// Stop ends the watch.
func (watch *Watch) Stop() {
	w := watch.of
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range watch.names {
		if left := slices.DeleteFunc(w.byKey[name], func(other *Watch) bool { return other == watch }); len(left) > 0 {
			w.byKey[name] = left
		} else {
			delete(w.byKey, name)
		}
	}
	if len(w.byKey) == 0 {
		w.byKey = nil
	}
}

// Wake tells the watchers of one key.
func (w *Watchers) Wake(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake(name)
}

// WakeAll tells the watchers of every key.
func (w *Watchers) WakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range w.byKey {
		w.wake(name)
	}
}

func (w *Watchers) wake(name string) {
	for _, watch := range w.byKey[name] {
		if watch.changed == nil {
			watch.changed = map[string]bool{}
		}
		watch.changed[name] = true
		tasks.Signal(watch.Woken)
	}
}
