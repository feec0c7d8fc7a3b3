package bpf

import (
	"slices"
	"sync"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Placing even the probes on fork and exec costs more than the child's own fork, and no process can fork
// while the kernel places a probe. So in a burst of forks, a CUDA program's children run under ptrace
// instead, which also stops them at a fork or an exec. The children that are still running after the burst
// get their probes one at a time, each in its turn.

const (
	// A burst begins after forksBeforeBurst forks, and ends when there has been no fork for quietTime.
	forksBeforeBurst = 2
	quietTime        = 100 * time.Millisecond
	// The time between two turns grows with the number of processes, as the work does.
	turnInterval       = 5 * time.Millisecond
	intervalPerProcess = 200 * time.Microsecond
	// longestPause is the time between two turns in a burst that does not end.
	longestPause = time.Second
)

// maxWaiting bounds our threads, since each waiting child has one as its tracer.
var maxWaiting int32 = 2048

type bursts struct {
	mu       sync.Mutex
	forks    int // since the last quiet time
	lastFork time.Time
	waiting  []*process // oldest first
	serving  bool

	turns, detaching sync.WaitGroup
}

// mayWait reports whether a process's children can stay under ptrace for a while.
func (p *process) mayWait() bool {
	// LeakSanitizer needs ptrace for itself as the process exits.
	hasSanitizer := func(m *space.Mapping) bool { return m.Module != nil && m.Module.HasLeakSanitizer() }
	// A debugger needs it for its children too, so only programs with an allocator qualify.
	s := p.Space()
	return p.usesLibc.Load() && s.Any((*space.Mapping).HasAllocator) && !s.Any(hasSanitizer)
}

// postpone reports whether a new child has to wait for its probes.
func (t *tracingThread) postpone(child *process) bool {
	b := &t.bursts
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.lastFork) > quietTime {
		b.forks = 0
	}
	b.forks, b.lastFork = b.forks+1, time.Now()
	if b.forks <= forksBeforeBurst || tracingThreads.Load() > maxWaiting {
		return false
	}
	t.hasWaitingChild.Store(true)
	child.waitsUnder.Store(t)
	if b.waiting = append(b.waiting, child); !b.serving {
		b.serving = true
		b.turns.Go(t.serveTurns)
	}
	return true
}

// nextTurn returns the child whose turn it is, if any, and whether there are more.
func (t *tracer) nextTurn(lastTurn time.Time) (child *process, more bool) {
	b := &t.bursts
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(p *process) bool { return !t.awaitsProbes(p) })
	if b.serving = len(b.waiting) > 0; b.serving && (time.Since(b.lastFork) > quietTime || time.Since(lastTurn) > longestPause) {
		child, b.waiting = b.waiting[0], b.waiting[1:]
	}
	return child, b.serving
}

func (t *tracer) awaitsProbes(p *process) bool {
	return p.postponed.Load() && t.process(p.PID) == p
}

func (t *tracer) serveTurns() {
	var served []releasable
	for lastTurn, more := time.Now(), true; more || len(served) > 0; {
		t.mu.Lock()
		interval := turnInterval + time.Duration(len(t.processes))*intervalPerProcess
		t.mu.Unlock()
		if !t.sleep(interval) {
			return
		}
		var child *process
		// Once no child is waiting, the next burst starts another goroutine.
		if more {
			child, more = t.nextTurn(lastTurn)
		}
		if child != nil {
			<-t.queues.add(child.PID, func() { t.catchUp(child) })
			if !child.postponed.Load() {
				served = append(served, newReleasable(child))
			}
			lastTurn = time.Now()
		}
		served = slices.DeleteFunc(served, t.tryRelease)
	}
}

// tryRelease tries to take a child out of ptrace. It returns false if it must be tried again.
func (t *tracer) tryRelease(child releasable) bool {
	tracer := child.waitsUnder.Load()
	if t.process(child.PID) != child.process || !tracer.hasWaitingChild.Load() {
		return true
	}
	if !child.canRelease() {
		return false
	}
	tracer.release()
	return true
}

// detachAfterBurst removes the probes of an ended process. It waits, because that also delays forks.
func (t *tracer) detachAfterBurst(p *process) {
	const longestDelay = 5 * time.Second
	inBurst := func() bool {
		t.bursts.mu.Lock()
		defer t.bursts.mu.Unlock()
		return t.bursts.forks > forksBeforeBurst && time.Since(t.bursts.lastFork) < quietTime
	}
	if len(p.probes) == 0 || !inBurst() {
		t.detach(p)
		return
	}
	t.bursts.detaching.Go(func() {
		defer t.detach(p)
		for began := time.Now(); inBurst() && time.Since(began) < longestDelay; {
			if !t.sleep(quietTime) {
				return
			}
		}
	})
}

// wait returns once no more turns will be served. The tracer must be stopping.
func (b *bursts) wait() {
	b.mu.Lock()
	b.serving = true
	b.mu.Unlock()
	b.turns.Wait()
}

// catchUp places the probes that were postponed for a child.
func (t *tracer) catchUp(p *process) {
	// Probes do not reach a process whose main thread has ended, so that one stays under ptrace.
	if stat, err := source.Stat(p.PID); err == nil && stat.VSize != 0 && t.awaitsProbes(p) {
		p.postponed.Store(false)
		if p.Space() == nil {
			p.Refresh(currentOrder())
		} else {
			p.Rehook(currentOrder())
		}
		p.detectLibc()
	}
}
