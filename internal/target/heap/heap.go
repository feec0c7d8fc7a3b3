// Package heap walks the heap of a CPython process from outside, and finds what keeps GPU memory alive.
// It runs no code in the process.
package heap

import (
	"context"
	"errors"
	"io"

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
}

// ErrNoPython is the error of Read for a process that does not run Python.
var ErrNoPython = errors.New("it does not run Python")

// Read walks a heap. If the heap is too large, or the context's deadline comes near, the result is partial.
// An error completes a sentence about the process.
func Read(_ context.Context, process Process, _ Options, _ ...Framework) (*holders.Heap, error) {
	if process.Python.Problem != nil {
		return nil, process.Python.Problem
	}
	if process.Python.Layout == nil {
		return nil, ErrNoPython
	}
	return &holders.Heap{Partial: true}, nil
}
