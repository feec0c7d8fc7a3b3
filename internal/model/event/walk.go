package event

import "github.com/vramprof/vramprof/internal/model/holders"

// Walk is one look at a process's Python heap.
type Walk struct {
	Number   uint64 // within its process
	Occasion holders.Occasion
	// Heap is what has been found. It is nil at the beginning, and if the heap could not be read.
	Heap *holders.Heap
	// Devices has the GPUs that the tensors' ordinals stand for. Only preexisting memory needs it.
	Devices map[int]*Device
}
