package bpf

import (
	"slices"
	"sync"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Even the probes on fork and exec cost more than a child's own fork, and the
// kernel lets no process fork while it places one. So in a burst of forks, a CUDA
// program's children run under ptrace instead, which also holds a fork or an exec.
// Those that are still there when the burst is over get their probes in turn.

const (
	// A burst begins with the fork after this many, and ends when there is none for this long.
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
	// So does the child of a debugger, which is why this is only for programs with an allocator.
	s := p.SharedSpace()
	return p.usesLibc.Load() && s.Any((*space.Mapping).HasAllocator) && !s.Any(hasSanitizer)
}

// postpone reports whether a newborn child has to wait for its probes.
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
		select {
		case <-t.stopping:
			return
		case <-time.After(interval):
		}
		var child *process
		// Once there are no more, the next burst has another goroutine.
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

// tryRelease reports whether a child needs no further try.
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

// detachAfterBurst is for a process that has ended. Removing probes holds forks up as placing them does.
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
			select {
			case <-t.stopping:
				return
			case <-time.After(quietTime):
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

// catchUp places the probes that a child has gone without.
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
