package shim

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// identity tells a process from a later one with its PID.
type identity struct {
	pid     uint32
	started uint64 // 0 if that could not be read
}

func identify(pid uint32) identity {
	s, _ := source.Stat(pid)
	return identity{pid, s.Starttime}
}

// alive returns true when in doubt, because a ring must not be reused while it is written.
func (id identity) alive() bool {
	s, err := source.Stat(id.pid)
	if err != nil {
		return !source.Gone(err)
	}
	// A main thread that has exited is a zombie while the others run on.
	return (s.Starttime == id.started || id.started == 0) && (s.State != "Z" && s.State != "X" || s.NumThreads > 1)
}

// process is a program whose shim has connected.
type process struct {
	*source.Tracee
	identity     identity
	pidIsCertain bool // the kernel has told us its PID
	ring         *ring
	entry        uint64 // of the shim's code for hooks
	sampler      sampler
	startedAt    uint64 // the order at which it connected
	// endedAt is the order of its exit or exec, or 0. The tracer's lock guards it.
	endedAt uint64
	// exitingAt is the order at which it said that it was exiting, or 0. Its other threads may still write,
	// so it keeps its ring until it has ended.
	exitingAt atomic.Uint64

	mu      sync.Mutex
	waiting *request
	stubs   map[*space.Module][]stubs
	sites   map[*space.Module][]hooks.Site // that were to be patched
}

// noteReturnProbe explains a walk that has reached the kernel's trampoline.
// Only the kernel knows which return address that stands for.
func (p *process) noteReturnProbe(order, pc uint64) {
	if m := p.Space().Find(pc + 1); m != nil && m.Path == "[uprobes]" {
		p.Warn(order, warnings.MissedCalls.New("another tracer's return probes hide who called CUDA, so stacks are truncated").
			WithFix("stop that tracer, or "+useEBPF))
	}
}

// serveInTurn serves one waiting thread at a time.
func (p *process) serveInTurn(q *request, serve func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting, p.Memory = q, q
	serve()
	p.waiting, p.Memory = nil, nil
}

// connect returns a new process's ring and PID, or zeros.
func (t *tracer) connect(q *request, pid uint32) [2]uint64 {
	parent := uint32(q.arguments[0])
	if parent == 0 {
		t.execs.arrived(pid)
	}
	p := &process{
		identity: identify(pid), pidIsCertain: q.pid != 0, entry: q.arguments[2], sampler: sampler{q.arguments[3], int32(q.arguments[4])}, startedAt: q.order,
		stubs: map[*space.Module][]stubs{}, sites: map[*space.Module][]hooks.Site{},
	}
	q.isGone = func() bool { return t.hasEnded(p) }

	t.mu.Lock()
	for _, earlier := range t.processes {
		if earlier.PID == pid {
			t.end(earlier, q.order)
		}
	}
	var err error
	if p.ring, err = t.takeRing(); err == nil {
		started := source.Process{
			PID: pid, PIDIsUncertain: !p.pidIsCertain, ParentPID: parent, ParentTID: uint32(q.arguments[1]),
			Walker: t.heaps.NewWalker(p.pidIsCertain), SamplesHost: t.samplesHost,
		}
		p.Tracee = source.NewTracee(q.order, started, &t.backlog, t.rules)
		p.Hook, p.Usage = p.patch, t.usage
		if i := slices.IndexFunc(t.processes, func(other *process) bool { return other.PID == parent && other.endedAt == 0 }); i >= 0 {
			p.Inherit(t.processes[i].Tracee)
		}
		t.processes = append(t.processes, p)
	}
	t.mu.Unlock()
	if err != nil {
		t.backlog.Add(q.order, func(s source.Sink) {
			s.Warn(source.AnyProcess, warnings.MissedCalls.New("some processes ran unobserved: %v", err))
		})
		return [2]uint64{}
	}
	// A forked child has its parent's copies of rules, and must ask for its own.
	t.rules.Forget(pid)
	if parent != 0 {
		p.NoteForkTime() // it connects only at its first hooked call
	}
	p.serveInTurn(q, func() { p.Refresh(q.order) })
	return [2]uint64{uint64(p.ring.number), uint64(pid)}
}

var errTooManyProcesses = errors.New("there were too many at once")

func (t *tracer) takeRing() (*ring, error) {
	if n := len(t.spareRings); n > 0 {
		r := t.spareRings[n-1]
		t.spareRings = t.spareRings[:n-1]
		return r, nil
	}
	// Each ring is a mapping of ours, and the kernel allows only so many.
	if len(t.processes) >= source.MaxProcesses {
		return nil, errTooManyProcesses
	}
	return t.newRing(uint32(len(t.processes) + 1))
}

// end needs the tracer's lock.
func (t *tracer) end(p *process, order uint64) {
	if p.endedAt == 0 {
		p.endedAt = order
		if p.exitingAt.Load() == 0 {
			p.End(order)
		} else {
			t.rules.Forget(p.PID)
		}
	}
}

// announceExit gives an exit its exact place among other processes' calls. Without it, a peak could add up
// two processes that ran one after the other.
func (t *tracer) announceExit(p *process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Records up to here may have been delivered while the request waited.
	if order := t.nextOrder(); p.endedAt == 0 && p.exitingAt.CompareAndSwap(0, order) {
		p.End(order)
	}
}

// hasEnded is also true after exec, which ends all threads but keeps the process.
func (t *tracer) hasEnded(p *process) bool {
	t.mu.Lock()
	ended := p.endedAt != 0
	t.mu.Unlock()
	return ended || !p.identity.alive()
}

func (t *tracer) processAt(ring uint32) *process {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.processes, func(p *process) bool { return p.ring.number == ring && p.endedAt == 0 })
	if i < 0 {
		return nil
	}
	return t.processes[i]
}

// reap polls for the processes that have exited. There is no notification, because most are not vramprof's
// children, and a killed process runs no code.
func (t *tracer) reap() {
	t.mu.Lock()
	all := slices.Clone(t.processes)
	t.mu.Unlock()
	for _, p := range all {
		if !p.identity.alive() {
			t.mu.Lock()
			t.end(p, t.nextOrder())
			t.mu.Unlock()
		}
	}
	t.execs.forgetEnded()
	t.reclaimSlots()
}

// retire frees the rings of processes that have ended and been read.
func (t *tracer) retire(read []cursor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range read {
		if c.ended {
			t.processes = slices.DeleteFunc(t.processes, func(p *process) bool { return p == c.process })
			t.wipe(c.ring)
			t.spareRings = append(t.spareRings, c.ring)
		}
	}
}
