package bpf

import (
	"errors"
	"maps"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// serveNotices serves a waiting thread itself, and leaves the next notices to
// another goroutine. Waking one for the job would take longer than most jobs.
func (t *tracer) serveNotices() {
	var record ringbuf.Record
	for {
		switch err := t.notices.ReadInto(&record); {
		case errors.Is(err, ringbuf.ErrFlushed):
			t.flushed <- struct{}{}
		case err != nil:
			close(t.served)
			return
		default:
			var n probesNotice
			copy(unsafe.Slice((*byte)(unsafe.Pointer(&n)), unsafe.Sizeof(n)), record.RawSample)
			if n.Ticket == 0 {
				t.queues.add(n.Pid, func() { t.serve(&n) })
				continue
			}
			t.serveWaiting(&n)
			return
		}
	}
}

func (t *tracer) serveWaiting(n *probesNotice) {
	follow, release := func() {}, func() {}
	run, _ := t.queues.reserve(n.Pid, func() {
		if op := heldAt(n); op == calls.Fork || op == calls.Exec {
			// A child that has just got these probes must not lose its tracer in the middle of this call.
			if p := t.process(n.Pid); p != nil {
				p.waitsUnder.Load().release()
			}
			// This fails if the thread has a tracer already. The notice of its fork
			// or exec then says whether that was us.
			follow = t.brakeHere(int(n.Tid))
		} else {
			t.serve(n)
		}
		release()
		t.answer(n)
	})
	release = t.parkSoon(n)
	go t.serveNotices()
	run()
	follow()
}

// heldAt returns the meaning of the function at whose entry a thread waits, or 0.
func heldAt(n *probesNotice) calls.Op {
	if n.Kind != probesNoticeKindNOTICE_HOLD {
		return 0
	}
	return hooks.Table[n.Argument].Op
}

func (t *tracer) answer(n *probesNotice) {
	if n.Ticket != 0 {
		atomic.StoreUint32(&t.control.Answers[int(n.Ticket)%len(t.control.Answers)], n.Ticket)
	}
}

func (t *tracer) process(pid uint32) *process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.processes[pid]
}

func (t *tracer) serve(n *probesNotice) {
	switch p := t.process(n.Pid); {
	case n.Kind == probesNoticeKindNOTICE_GATE:
		t.serveGate(n, p)
	case n.Kind == probesNoticeKindNOTICE_EXEC && t.options.Scope != nil && (p == nil || n.Tid != n.Pid || !t.inScope(n.Pid)):
		// The agent goes on only with a program that keeps its links. Another may come to the gate.
		if p != nil {
			t.end(n.Order, p)
		}
	case n.Kind == probesNoticeKindNOTICE_FORK || n.Kind == probesNoticeKindNOTICE_EXEC:
		t.start(n, p)
	case p == nil:
	case n.Kind == probesNoticeKindNOTICE_HOLD:
		t.serveHold(n, p)
	case n.Kind == probesNoticeKindNOTICE_MEASURE:
		p.Measure(n.Order, hooks.Table[n.Argument].Op, n.Tid, n.Fingerprint != 0)
	case n.Kind == probesNoticeKindNOTICE_RULE:
		p.SupplyRule(n.Order, n.Argument)
	case n.Kind == probesNoticeKindNOTICE_PYTHON:
		p.SupplyPython(n.Argument, n.Fingerprint)
	case n.Kind == probesNoticeKindNOTICE_THREAD_EXIT:
		t.backlog.Add(n.Order, func(s source.Sink) { s.ExitThread(n.Pid, n.Tid, n.Order) })
	case n.Kind == probesNoticeKindNOTICE_EXIT:
		t.end(n.Order, p)
	}
}

func (t *tracer) end(order uint64, p *process) {
	p.End(order)
	t.mu.Lock()
	delete(t.processes, p.PID)
	t.mu.Unlock()
	t.detachAfterBurst(p)
}

func (t *tracer) serveHold(n *probesNotice, p *process) {
	switch op := heldAt(n); op {
	default:
		p.Held(n.Order, op)
	case calls.Init:
		p.trace(n.Order)
		p.Held(n.Order, op)
	case calls.Load:
		p.serveLoad(n.Order)
	}
}

// begin announces a process. It takes over some probes.
func (t *tracer) begin(order uint64, identity source.Process, carried placed) *process {
	identity.ArenasOnly = t.options.ArenasOnly
	p := &process{Tracee: source.NewTracee(order, identity, &t.backlog, t.rules), probes: placed{}}
	maps.Copy(p.probes, carried)
	p.Memory, p.Usage = source.ProcMemory(p.PID), t.options.Usage
	p.Hook = func(m *space.Mapping, sites []hooks.Site) ([]hooks.Site, error) { return t.hook(p, m.Module, sites) }
	p.Added = p.traceUnlessGuarded
	p.Unhook = func(m *space.Module) { t.unhook(p, m) }
	for module := range carried {
		if module.IsRewritten() {
			t.unhook(p, module)
		}
	}
	t.mu.Lock()
	t.processes[p.PID] = p
	t.mu.Unlock()
	return p
}

func (p *process) noteLaunchers() { p.warns.Store(p.Space().Any(isDynamic) && !p.Space().Any(isGo)) }

func (t *tracer) start(n *probesNotice, previous *process) {
	identity := source.Process{PID: n.Pid}
	forked := n.Kind == probesNoticeKindNOTICE_FORK
	if forked {
		identity.ParentPID, identity.ParentTID = uint32(n.Argument), n.Tid
	}
	var carried placed
	if previous != nil {
		if forked && previous.Late {
			return // an attach found it first
		}
		previous.End(n.Order)
		// Links belong to the main thread, and outlast its exec.
		if !forked && n.Tid == n.Pid {
			carried = previous.probes
		} else {
			t.detach(previous)
		}
	}
	parent := t.process(identity.ParentPID)
	stage := traced
	if t.options.Scope == nil {
		stage = stageAfter(n)
	}
	if parent != nil && stage == barred {
		// It will be in no profile, so reading its own would only delay it.
		identity.Name, identity.Identity = parent.Name, parent.Identity
	}
	p := t.begin(n.Order, identity, carried)
	p.early = n.Order < t.attachedAt.Load() || !forked && previous != nil && previous.early && previous.lateGuest
	p.stage = stage
	if parent != nil {
		p.Inherit(parent.Tracee)
		// Its tracer decides when it gets the rest.
		p.postponed.Store(n.Braked != 0 && n.Guest == 0 && parent.mayWait())
		if p.postponed.Load() && p.stage == barred {
			return
		}
	}
	if forked && n.Braked == 0 {
		p.NoteBirth()
	}
	p.Refresh(n.Order)
	p.noteLaunchers()

	heldByLoader := p.Space().Any(func(m *space.Mapping) bool { return m.Defines(calls.Load) && carried[m.Module].links != nil })
	// The probes of a late guest may have come after its exec, too.
	if n.Braked == 0 && (!heldByLoader || previous.lateGuest) {
		// It has been running. A library that it loaded before the loader's
		// probe was in place shows only in a second look.
		p.Refresh(n.Order)
		// A guest, such as a vfork child or a sanitizer's helper, has no C
		// library of its own to call CUDA with until it execs.
		p.lateGuest = n.Guest != 0
		// One that has ended unseen matters only if it was promised to be seen.
		if !p.lateGuest && n.Barred == 0 && (p.Space() == nil && !p.early || p.Space().Any((*space.Mapping).HasCUDA)) {
			p.trace(n.Order) // it may be past cuInit
			p.Warn(n.Order, warnings.MissedCalls.New("it was started under a debugger or another tracer, or by a raw system call, "+
				"and ran before the probes were in place; its first calls may be missing"))
		}
	}
}

func isDynamic(m *space.Mapping) bool { return m.Module != nil && m.Module.ELF.Interpreter() != "" }

// isGo finds Go's runtime, which makes its own system calls.
func isGo(m *space.Mapping) bool {
	if m.Module == nil {
		return false
	}
	_, found := m.Module.ELF.Section(".go.buildinfo")
	return found
}

// flush returns once every notice sent so far is in its queue.
func (t *tracer) flush() {
	t.flushMu.Lock()
	defer t.flushMu.Unlock()
	if t.notices.Flush() == nil {
		select {
		case <-t.flushed:
		case <-t.served:
		}
	}
}

// settle returns a channel that is closed once the notices that a process has
// sent have been served.
func (t *tracer) settle(pid uint32) <-chan struct{} {
	t.flush()
	return t.queues.add(pid, func() {})
}

func (t *tracer) settleAll() {
	t.flush()
	t.queues.wait()
}
