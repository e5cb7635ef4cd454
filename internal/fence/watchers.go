package fence

import (
	"slices"
	"sync"

	"github.com/fencecache/fencecache/internal/tasks"
)

// Watchers wakes goroutines that wait for a key to change. The zero value works.
type Watchers struct {
	mu    sync.Mutex
	byKey map[string][]chan struct{}
}

// Watch returns a channel that is signalled when one of the keys may have changed.
func (w *Watchers) Watch(names []string) (changed <-chan struct{}, stop func()) {
	wake := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey == nil {
		w.byKey = map[string][]chan struct{}{}
	}
	for _, name := range names {
		w.byKey[name] = append(w.byKey[name], wake)
	}
	return wake, func() { w.remove(names, wake) }
}

func (w *Watchers) remove(names []string, wake chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		w.byKey[name] = slices.DeleteFunc(w.byKey[name], func(c chan struct{}) bool { return c == wake })
		if len(w.byKey[name]) == 0 {
			delete(w.byKey, name)
		}
	}
	if len(w.byKey) == 0 {
		w.byKey = nil
	}
}

// Wake signals the watchers of one key.
func (w *Watchers) Wake(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	signal(w.byKey[name])
}

// WakeAll signals every watcher.
func (w *Watchers) WakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, watchers := range w.byKey {
		signal(watchers)
	}
}

func signal(watchers []chan struct{}) {
	for _, wake := range watchers {
		tasks.Signal(wake)
	}
}
