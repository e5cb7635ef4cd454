package fence

import (
	"slices"
	"sync"
)

// Watchers tells of the changes of keys. The zero value works.
type Watchers struct {
	mu    sync.Mutex
	byKey map[string][]*func(key string)
}

// Watch calls changed, which must not block, whenever one of the keys may have changed.
func (w *Watchers) Watch(keys []string, changed func(key string)) (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byKey == nil {
		w.byKey = map[string][]*func(string){}
	}
	for _, key := range keys {
		w.byKey[key] = append(w.byKey[key], &changed)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, key := range keys {
			if w.byKey[key] = slices.DeleteFunc(w.byKey[key], func(f *func(string)) bool { return f == &changed }); len(w.byKey[key]) == 0 {
				delete(w.byKey, key)
			}
		}
		if len(w.byKey) == 0 {
			w.byKey = nil // a map keeps the memory of its largest size
		}
	}
}

// Wake tells the watchers of one key.
func (w *Watchers) Wake(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake(key)
}

// WakeAll tells the watchers of every key.
func (w *Watchers) WakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for key := range w.byKey {
		w.wake(key)
	}
}

func (w *Watchers) wake(key string) {
	for _, changed := range w.byKey[key] {
		(*changed)(key)
	}
}
