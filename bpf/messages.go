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

// serveMessages reads the probes' messages. When a thread waits for an answer, this goroutine serves it and
// starts another to read on, because waking a goroutine for the job would take longer than most jobs do.
func (t *tracer) serveMessages() {
	var record ringbuf.Record
	for {
		switch err := t.messages.ReadInto(&record); {
		case errors.Is(err, ringbuf.ErrFlushed):
			t.flushed <- struct{}{}
		case err != nil:
			close(t.served)
			return
		default:
			var n probesMessage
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

func (t *tracer) serveWaiting(n *probesMessage) {
	follow, release := func() {}, func() {}
	run, _ := t.queues.reserve(n.Pid, func() {
		if op := heldAt(n); op == calls.Fork || op == calls.Exec {
			// A child that has just got these probes must not lose its tracer in the middle of this call.
			if p := t.process(n.Pid); p != nil {
				p.waitsUnder.Load().release()
			}
			// This fails if the thread has a tracer already. The message about its fork or exec then says
			// whether that tracer was vramprof.
			follow = t.ptraceStopHere(int(n.Tid))
		} else {
			t.serve(n)
		}
		release()
		t.answer(n)
	})
	release = t.suspendSoon(n)
	go t.serveMessages()
	run()
	follow()
}

// heldAt returns the meaning of the function at whose entry a thread waits, or 0.
func heldAt(n *probesMessage) calls.Op {
	if n.Kind != probesMessageKindMESSAGE_HOLD {
		return 0
	}
	return hooks.Table[n.Argument].Op
}

func (t *tracer) answer(n *probesMessage) {
	if n.Ticket != 0 {
		atomic.StoreUint32(&t.control.Answers[int(n.Ticket)%len(t.control.Answers)], n.Ticket)
	}
}

func (t *tracer) process(pid uint32) *process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.processes[pid]
}

func (t *tracer) serve(n *probesMessage) {
	switch p := t.process(n.Pid); {
	case n.Kind == probesMessageKindMESSAGE_DISCOVERY:
		t.serveDiscovery(n, p)
	case n.Kind == probesMessageKindMESSAGE_EXEC && t.options.Scope != nil && (p == nil || n.Tid != n.Pid || !t.inScope(n.Pid)):
		// The agent keeps following only a program that keeps its links. The discovery probe may find any
		// other again.
		if p != nil {
			t.end(n.Order, p)
		}
	case n.Kind == probesMessageKindMESSAGE_FORK || n.Kind == probesMessageKindMESSAGE_EXEC:
		t.start(n, p)
	case p == nil:
	case n.Kind == probesMessageKindMESSAGE_HOLD:
		t.serveHold(n, p)
	case n.Kind == probesMessageKindMESSAGE_MEASURE:
		p.Measure(n.Order, hooks.Table[n.Argument].Op, n.Tid, n.Fingerprint != 0)
	case n.Kind == probesMessageKindMESSAGE_RULE:
		p.SupplyRule(n.Order, n.Argument)
	case n.Kind == probesMessageKindMESSAGE_PYTHON:
		p.SupplyPython(n.Argument, n.Fingerprint)
	case n.Kind == probesMessageKindMESSAGE_THREAD_EXIT:
		t.backlog.Add(n.Order, func(s source.Sink) { s.ExitThread(n.Pid, n.Tid, n.Order) })
	case n.Kind == probesMessageKindMESSAGE_EXIT:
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

func (t *tracer) serveHold(n *probesMessage, p *process) {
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
	p.Added = p.traceIfNeeded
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

func (p *process) detectLibc() { p.usesLibc.Store(p.Space().Any(isDynamic) && !p.Space().Any(isGo)) }

func (t *tracer) start(n *probesMessage, previous *process) {
	identity := source.Process{PID: n.Pid}
	forked := n.Kind == probesMessageKindMESSAGE_FORK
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
	if parent != nil && stage == cudaUnusable {
		// It will be in no profile, so reading its own would only delay it.
		identity.Name, identity.Identity = parent.Name, parent.Identity
	}
	p := t.begin(n.Order, identity, carried)
	p.forkedDuringAttach = n.Order < t.attachedAt.Load() || !forked && previous != nil && previous.forkedDuringAttach && previous.ranInParentMemory
	p.stage = stage
	if parent != nil {
		p.Inherit(parent.Tracee)
		// Its tracer decides when it gets the rest.
		p.postponed.Store(n.PtraceStopped != 0 && n.SharesMemory == 0 && parent.mayWait())
		if p.postponed.Load() && p.stage == cudaUnusable {
			return
		}
	}
	if forked && n.PtraceStopped == 0 {
		p.NoteBirth()
	}
	p.Refresh(n.Order)
	p.detectLibc()

	heldByLoader := p.Space().Any(func(m *space.Mapping) bool { return m.Defines(calls.Load) && carried[m.Module].links != nil })
	// A process that ran in its parent's memory may have got its probes only after its exec.
	if n.PtraceStopped == 0 && (!heldByLoader || previous.ranInParentMemory) {
		// It has been running. A library that it loaded before the loader's
		// probe was in place shows only in a second look.
		p.Refresh(n.Order)
		// A process in its parent's memory, such as a vfork child or a sanitizer's helper, has no C library
		// of its own to call CUDA with until it execs.
		p.ranInParentMemory = n.SharesMemory != 0
		// One that has ended unseen matters only if it was promised to be seen.
		if !p.ranInParentMemory && n.CudaUnusable == 0 && (p.Space() == nil && !p.forkedDuringAttach || p.Space().Any((*space.Mapping).HasCUDA)) {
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

// flush returns once every message sent so far is in its queue.
func (t *tracer) flush() {
	t.flushMu.Lock()
	defer t.flushMu.Unlock()
	if t.messages.Flush() == nil {
		select {
		case <-t.flushed:
		case <-t.served:
		}
	}
}

// afterMessages returns a channel that is closed once the messages that a process has sent so far have been
// served.
func (t *tracer) afterMessages(pid uint32) <-chan struct{} {
	t.flush()
	return t.queues.add(pid, func() {})
}

func (t *tracer) waitForMessages() {
	t.flush()
	t.queues.wait()
}
