package source

import (
	"time"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/heap"
)

// This file has the walks that a thread waits for.

// OccasionOf returns why the heap should be walked while a thread waits at a hook, or "". measures says that the
// thread waits for NVML, and not because of calls.Hold. Like the methods that serve a thread, it must not be called
// concurrently.
func (t *Tracee) OccasionOf(hook *calls.Hook, measures bool) holders.Occasion {
	switch {
	// A forked worker has its parent's heap, but has not started CUDA.
	case !t.Walker.isWorthWalking() || !t.initialised:
		return ""
	case !measures && (hook.Op == calls.Finalize || hook.Op == calls.BeginExit || hook.Op == calls.Exit):
		return holders.AtExit
	case !measures || hook.Op.MakesContext() || hook.Shape == calls.Pinned:
		return ""
	// An allocator that cannot get an arena frees its cache and tries again. No allocator has async arenas.
	case hook.Library.IsFramework() || hook.Shape == calls.Async || !t.Walker.seesFailures.Load():
		return holders.AtFailure
	default:
		return ""
	}
}

// WalkWhileWaiting reads the heap on an occasion that OccasionOf has given. That takes seconds, so the source must
// go on serving the process's other threads meanwhile.
func (w *Walker) WalkWhileWaiting(occasion holders.Occasion, thread uint32) {
	w.heaps.whileOpen(func() {
		ctx, cancel := w.heaps.limitWait(w.ctx)
		defer cancel()
		w.turn.Lock()
		defer w.turn.Unlock()
		// Only the first step of an exit finds Python whole.
		if occasion == holders.AtExit && w.exiting || occasion == holders.AtFailure && !w.failures.allows(time.Now()) {
			return
		}
		w.exiting = w.exiting || occasion == holders.AtExit
		walk, verdict := w.begin(occasion, thread)
		if !isWanted(ctx, verdict) {
			return
		}
		w.stopRunning(errNotWanted)
		w.finish(ctx, walk, func(p heap.Process) (*holders.Heap, error) { return w.heaps.readInTurn(ctx, p) })
		if occasion == holders.AtFailure {
			w.failures.spend(time.Now())
		}
	})
}

// A program can catch thousands of out-of-memory errors, and each walk keeps it waiting. So only the first
// freeFailureWalks are certain. After those, the pause between two walks doubles from the first to the longest.
const (
	freeFailureWalks    = 3
	firstFailurePause   = 10 * time.Second
	longestFailurePause = 10 * time.Minute
)

// failureBudget decides at which of a process's failures its heap is walked.
type failureBudget struct {
	walks     int
	pause     time.Duration
	notBefore time.Time
}

func (b *failureBudget) allows(now time.Time) bool { return !now.Before(b.notBefore) }

// spend is called at the end of a walk.
func (b *failureBudget) spend(now time.Time) {
	if b.walks++; b.walks >= freeFailureWalks {
		b.pause = min(max(2*b.pause, firstFailurePause), longestFailurePause)
		b.notBefore = now.Add(b.pause)
	}
}
