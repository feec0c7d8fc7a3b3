package source

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/space"
	"github.com/vramprof/vramprof/internal/target/tensors"
)

// Walker walks the Python heap of one process, and places the beginning and the end of each walk among the process's
// calls. Any goroutine may use it. A nil one walks nothing.
type Walker struct {
	heaps        *Heaps
	tracee       *Tracee
	pidIsCertain bool
	ctx          context.Context // ends with the process
	end          context.CancelCauseFunc

	hasPython, hasFramework atomic.Bool
	// seesFailures says that a framework's allocator reports when it gives up on a request.
	seesFailures atomic.Bool
	faults       atomic.Int32 // walks in a row that have failed
	warned       atomic.Bool

	keras kerasReadings

	// turn is held while a walk begins, and all through a walk that a thread waits for. It guards the fields below.
	turn        sync.Mutex
	count       uint64
	stopRunning context.CancelCauseFunc // ends the last walk of the running process
	exiting     bool
	failures    failureBudget
}

// NewWalker returns what a Process needs for NewTracee.
func (h *Heaps) NewWalker(pidIsCertain bool) *Walker {
	if h == nil {
		return nil
	}
	w := &Walker{heaps: h, pidIsCertain: pidIsCertain, stopRunning: func(error) {}}
	w.ctx, w.end = context.WithCancelCause(h.ctx)
	return w
}

// noteModule is told of each new file of the process.
func (w *Walker) noteModule(m *space.Mapping) {
	if w == nil || m.Module == nil {
		return
	}
	if m.Defines(calls.Finalize) {
		w.hasPython.Store(true)
	}
	if tensors.IsFramework(m.Path) {
		w.hasFramework.Store(true)
	}
	if !w.tracee.ArenasOnly && (m.Defines(calls.ReportOOM) || m.Defines(calls.PoolAlloc)) {
		w.seesFailures.Store(true)
	}
}

func (w *Walker) isWorthWalking() bool {
	return w != nil && w.hasPython.Load() && (w.hasFramework.Load() || w.heaps.containers)
}

// maxFaults is how many walks in a row may fail before a running process is left alone.
const maxFaults = 3

// IsPromising reports whether the process has a Python heap that is worth a walk, and has not proved unreadable.
func (w *Walker) IsPromising() bool { return w.isWorthWalking() && w.faults.Load() < maxFaults }

// Walk reads the heap while the process runs on, for at most some time. It does nothing while a thread waits for
// another walk. It reports whether it gave way to another walk, or was not wanted.
func (w *Walker) Walk(occasion holders.Occasion, within time.Duration) (gaveWay bool) {
	if !w.isWorthWalking() {
		return false
	}
	w.heaps.whileOpen(func() {
		if gaveWay = !w.turn.TryLock(); gaveWay {
			return
		}
		timed, stopTimer := context.WithTimeout(w.ctx, within)
		defer stopTimer()
		ctx, cancel := context.WithCancelCause(timed)
		walk, verdict := w.begin(occasion, 0)
		w.stopRunning(errNotWanted)
		w.stopRunning = cancel
		w.turn.Unlock()

		w.finish(ctx, walk, func(p heap.Process) (*holders.Heap, error) {
			// Activations are gone long before a whole walk is over.
			if walk.Heap, _ = w.heaps.readSafely(ctx, p, heap.Options{Running: true, FramesOnly: true}); walk.Heap != nil {
				w.send(event.FindHolders, walk, 0)
			}
			if !isWanted(ctx, verdict) {
				cancel(errNotWanted)
				return nil, errNotWanted
			}
			return w.heaps.readSafely(ctx, p, heap.Options{Running: true})
		})
		gaveWay = errors.Is(context.Cause(ctx), errNotWanted)
	})
	return gaveWay
}

// begin needs the turn. The channel says whether the walk is wanted.
func (w *Walker) begin(occasion holders.Occasion, thread uint32) (event.Walk, <-chan bool) {
	w.count++
	walk := event.Walk{Number: w.count, Occasion: occasion}
	return walk, w.send(event.BeginWalk, walk, thread)
}

// isWanted waits for the verdict on a walk. Without one the walk goes on, and ends as its context says.
func isWanted(ctx context.Context, verdict <-chan bool) bool {
	select {
	case wanted := <-verdict:
		return wanted
	case <-ctx.Done():
		return true
	}
}

func (w *Walker) send(op event.Op, walk event.Walk, thread uint32) <-chan bool {
	t, taken := w.tracee, make(chan bool, 1)
	t.backlog.Add(w.heaps.order(), func(s Sink) {
		// Once the program has ended, its PID may have been reused.
		taken <- !t.exited && s.Walk(t.PID, event.Event{Op: op, Thread: thread, Walk: &walk})
	})
	return taken
}

// These complete a sentence about the process.
var (
	errUnknownPID = errors.New("vramprof cannot tell its PID, because it is in another PID namespace")
	errTooSlow    = errors.New("its heap could not be read in time")
	errPartial    = errors.New("a part of its heap was not read, because the heap is very large or kept changing")
)

// finish reads the heap, and ends a walk that has begun.
func (w *Walker) finish(ctx context.Context, walk event.Walk, read func(heap.Process) (*holders.Heap, error)) {
	t, err := w.tracee, errUnknownPID
	if w.pidIsCertain {
		w.open(func(p heap.Process) { walk.Heap, err = read(p) })
	}
	switch {
	// What was read of a process that was dying says nothing of its holders.
	case errors.Is(context.Cause(ctx), errNotWanted) || w.pidIsCertain && !isAlive(t.PID):
		walk.Heap = nil
	case err != nil && ctx.Err() != nil:
		w.noteFault(walk.Occasion, errTooSlow)
	case err != nil:
		w.noteFault(walk.Occasion, err)
	case walk.Heap.Problem != nil:
		w.warnOnce("some holders", walk.Heap.Problem)
	// That is normal for a process that runs on.
	case walk.Heap.Partial && w.hasFramework.Load() && (walk.Occasion == holders.AtFailure || walk.Occasion == holders.AtExit):
		w.warnOnce("some holders", errPartial)
	default:
		w.faults.Store(0)
	}
	w.send(event.EndWalk, walk, 0)
}

// open calls a function that reads the process.
func (w *Walker) open(read func(heap.Process)) {
	t := w.tracee
	p := heap.Process{PID: t.PID, Memory: hostMemoryOf(t.PID), Space: t.Space()}
	// The process may end meanwhile, which would close its files.
	var files space.Refs
	defer files.Release()
	p.Space.Any(func(m *space.Mapping) bool {
		files.Add(m.Module)
		return false
	})
	p.Python = t.Python.Locate(p.Space)
	read(p)
}

// isAlive reports whether a process still has its memory.
func isAlive(pid uint32) bool {
	stat, err := Stat(pid)
	return err == nil && stat.VSize > 0 || err != nil && !Gone(err)
}

// noteFault takes a walk that has failed. A heap that changes can make one walk of a running process fail, which
// matters only if the next fails too.
func (w *Walker) noteFault(occasion holders.Occasion, err error) {
	isOptional := occasion == holders.NearPeak || occasion == holders.OnGrowth
	if isRepeated := w.faults.Add(1) > 1; !errors.Is(err, heap.ErrNoPython) && (isRepeated || !isOptional) {
		w.warnOnce("holders", err)
	}
}

func (w *Walker) warnOnce(missing string, err error) {
	if !w.warned.Swap(true) {
		w.tracee.Warn(w.heaps.order(), warnings.NoHolders.New("%s are missing: %v", missing, err))
	}
}
