package source

import (
	"context"
	"time"

	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/tensors"
)

// The new ops of a graph come in a burst, and one reading of the models serves them all. It keeps events waiting,
// so it is repeated only after kerasPauses times as long as it took.
const (
	kerasPauses         = 20
	shortestKerasPause  = 100 * time.Millisecond
	longestKerasReading = 200 * time.Millisecond
)

type kerasReadings struct {
	models    tensors.KerasModels
	goodUntil time.Time
}

// KerasLayerOf returns the layer that an op of a TensorFlow graph belongs to, or "". It is for an op that the process
// has just run for the first time. Only the sink's goroutine may call it.
func (w *Walker) KerasLayerOf(op string) (path, class string) {
	if !w.IsPromising() || !w.pidIsCertain {
		return "", ""
	}
	if began := time.Now(); began.After(w.keras.goodUntil) {
		ctx, cancel := context.WithTimeout(w.ctx, longestKerasReading)
		defer cancel()
		w.open(func(p heap.Process) { w.keras.read(ctx, p) })
		w.keras.goodUntil = time.Now().Add(max(kerasPauses*time.Since(began), shortestKerasPause))
	}
	return w.keras.models.LayerOf(op)
}

// read keeps the last models if it finds none. They are the best that is known of a process that has just ended.
func (k *kerasReadings) read(ctx context.Context, p heap.Process) {
	// A fault in the walker must not end the recording. The next walk for holders reports it.
	defer func() { _ = recover() }()
	if models := tensors.ReadKerasModels(ctx, p); !models.IsEmpty() {
		k.models = models
	}
}
