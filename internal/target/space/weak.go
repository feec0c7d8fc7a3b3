package space

import (
	"runtime"
	"sync"
	"weak"
)

// weakMap forgets a value that nothing else refers to.
type weakMap[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]weak.Pointer[V]
}

func (w *weakMap[K, V]) get(key K) *V {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.values[key].Value()
}

// add returns the value that the key has afterwards.
func (w *weakMap[K, V]) add(key K, value *V, replace bool) *V {
	w.mu.Lock()
	defer w.mu.Unlock()
	if known := w.values[key].Value(); known == value || known != nil && !replace {
		return known
	}
	if w.values == nil {
		w.values = map[K]weak.Pointer[V]{}
	}
	w.values[key] = weak.Make(value)
	runtime.AddCleanup(value, w.forget, key)
	return value
}

func (w *weakMap[K, V]) forget(key K) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.values[key].Value() == nil {
		delete(w.values, key)
	}
}
