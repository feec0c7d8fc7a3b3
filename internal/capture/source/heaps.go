package source

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/tensors"
)

const (
	// LongestWalk is well within the time for which either source's threads wait for an answer.
	LongestWalk = 20 * time.Second
	// hurriedWalk is the limit once the user has asked vramprof to end.
	hurriedWalk = 4 * time.Second
	// maxWaitedWalks bounds vramprof's memory when the ranks of a job fail or exit together.
	maxWaitedWalks = 4
)

// errNotWanted is the cause that ends a walk whose result does not matter. Any other cause is a lack of time.
var errNotWanted = errors.New("the walk is no longer wanted")

// Heaps is what the walkers of one source share. A nil one walks nothing.
type Heaps struct {
	read        func(context.Context, heap.Process, heap.Options) (*holders.Heap, error)
	order       func() uint64
	longestWait time.Duration
	hurried     func() bool
	containers  bool
	turns       chan struct{} // of the walks that a thread waits for

	ctx      context.Context
	cancel   context.CancelCauseFunc
	stopping sync.RWMutex // each walk holds it for reading
}

// NewHeaps returns nil unless the options ask for holders. order returns the order of something that happens now.
// A thread is kept waiting for at most longestWait.
func NewHeaps(options Options, order func() uint64, longestWait time.Duration) *Heaps {
	if !options.Holders {
		return nil
	}
	h := &Heaps{read: tensors.Read, order: order, longestWait: longestWait, hurried: options.Hurried, containers: options.Host}
	if h.hurried == nil {
		h.hurried = func() bool { return false }
	}
	h.turns = make(chan struct{}, min(runtime.GOMAXPROCS(0), maxWaitedWalks))
	h.ctx, h.cancel = context.WithCancelCause(context.Background())
	return h
}

// Stop ends all walks, and returns once none can use the source any more.
func (h *Heaps) Stop() {
	if h != nil {
		h.cancel(errNotWanted)
		h.stopping.Lock()
		defer h.stopping.Unlock()
	}
}

// whileOpen calls a function unless Stop has been called.
func (h *Heaps) whileOpen(walk func()) {
	h.stopping.RLock()
	defer h.stopping.RUnlock()
	if h.ctx.Err() == nil {
		walk()
	}
}

// limitWait returns a context that ends when a thread has waited long enough. A walk that knows its deadline
// stops before it, with what it has found.
func (h *Heaps) limitWait(parent context.Context) (context.Context, context.CancelFunc) {
	limit := h.longestWait
	if h.hurried() {
		limit = min(limit, hurriedWalk)
	}
	ctx, cancel := context.WithTimeout(parent, limit)
	go func() {
		const step = 50 * time.Millisecond
		for began := time.Now(); ctx.Err() == nil; time.Sleep(step) {
			if time.Since(began) >= hurriedWalk && h.hurried() {
				cancel()
			}
		}
	}()
	return ctx, cancel
}

// readInTurn is for a walk that a thread waits for.
func (h *Heaps) readInTurn(ctx context.Context, p heap.Process) (*holders.Heap, error) {
	select {
	case h.turns <- struct{}{}:
		defer func() { <-h.turns }()
		// Only one thread waits, and the others may still change the heap.
		return h.readSafely(ctx, p, heap.Options{Running: true})
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// readSafely keeps a fault in the walker, which reads memory that cannot be trusted, from ending the run.
func (h *Heaps) readSafely(ctx context.Context, p heap.Process, options heap.Options) (found *holders.Heap, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			found, err = nil, fmt.Errorf("vramprof failed while it read the heap (%v)", failure)
		}
	}()
	options.Containers = h.containers
	return h.read(ctx, p, options)
}
