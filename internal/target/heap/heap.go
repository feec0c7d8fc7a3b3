// Package heap walks the heap of a CPython process from outside, and finds what keeps GPU memory alive.
// It runs no code in the process.
package heap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Process is the process to read.
type Process struct {
	PID    uint32
	Memory io.ReaderAt
	Space  *space.Space
	// Python is what cpython.Process.Locate has returned for Space.
	Python cpython.Target
}

// Options says how to walk.
type Options struct {
	// Running says that the process runs on, so every path is checked by a second read.
	Running bool
	// FramesOnly asks for a walk of a few milliseconds, near the running frames. Its result is partial.
	FramesOnly bool
	// Containers also asks for the variables that keep the most host memory alive.
	Containers bool
}

// ErrNoPython is the error of Read for a process that does not run Python.
var ErrNoPython = errors.New("it does not run Python")

// Read walks a heap. If the heap is too large, or the context's deadline comes near, the result is partial.
// An error completes a sentence about the process.
func Read(ctx context.Context, process Process, options Options, frameworks ...Framework) (*holders.Heap, error) {
	limits := wholeHeap
	if options.FramesOnly {
		limits = nearFrames
	}
	return read(ctx, process, options, limits, frameworks)
}

func read(ctx context.Context, process Process, options Options, limits budget, frameworks []Framework) (*holders.Heap, error) {
	if process.Python.Layout == nil {
		return nil, cmp.Or(process.Python.Problem, ErrNoPython)
	}
	claims := map[uint64]*Kind{}
	first, err := newSource(process, frameworks, claims)
	if err != nil {
		return nil, err
	}
	walking, cancel := firstHalf(ctx)
	defer cancel()
	w := &walker{graph: newGraph(), source: first, ctx: walking, budget: limits, framesOnly: options.FramesOnly}
	if options.Containers && !options.FramesOnly {
		w.scale = &scale{}
	}
	w.run()
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, fmt.Errorf("reading its heap was stopped (%w)", ctx.Err())
	}
	if first.failure != nil {
		return nil, first.failure
	}

	// Other threads may run even while one waits, so only the shortest walk does without a fresh reading.
	// That also fails if the process has ended meanwhile.
	second, threads, extents := first, first.threads, first.extents
	if options.Running || !options.FramesOnly {
		w.source = nil
		if second, err = newSource(process, frameworks, claims); err != nil {
			return nil, err
		}
	}
	second.objects.Limit(limits.items)
	heap := &holders.Heap{Partial: w.cut || !w.listed}
	weighs := w.scale != nil && !w.cut
	if len(w.memories) > 0 || weighs {
		n := w.name(ctx, second)
		for _, t := range n.tensors(ctx, extents, !options.Running || second.isWhereItWas(threads)) {
			if t.Ordinal == pinnedOrdinal {
				heap.Pinned = append(heap.Pinned, t)
			} else {
				heap.Tensors = append(heap.Tensors, t)
			}
		}
		if n.annotate(heap.Tensors); weighs {
			heap.Containers = n.containers()
		}
	}
	return heap, nil
}

// firstHalf returns a context that leaves half of the time for finding the paths in what has been read.
func firstHalf(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return context.WithCancel(ctx)
}
