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
			var msg probesMessage
			copy(unsafe.Slice((*byte)(unsafe.Pointer(&msg)), unsafe.Sizeof(msg)), record.RawSample)
			if msg.Ticket == 0 {
				t.queues.add(msg.Pid, func() { t.serve(&msg) })
				continue
			}
			t.serveWaiting(&msg)
			return
		}
	}
}

func (t *tracer) serveWaiting(msg *probesMessage) {
	follow, release := func() {}, func() {}
	var walk func()
	run, _ := t.queues.reserve(msg.Pid, func() {
		if op := heldAt(msg); op == calls.Fork || op == calls.Exec {
			// A child that has just got these probes must not lose its tracer in the middle of this call.
			if p := t.process(msg.Pid); p != nil {
				p.waitsUnder.Load().release()
			}
			// This fails if the thread has a tracer already. The message about its fork or exec then says
			// whether that tracer was vramprof.
			follow = t.ptraceStopHere(int(msg.Tid))
		} else {
			t.serve(msg)
			walk = t.walkFor(msg)
		}
		if release(); walk == nil {
			t.answer(msg)
		}
	})
	release = t.suspendSoon(msg)
	t.walking.Add(1)
	go t.serveMessages()
	if run(); walk != nil {
		walk()
		t.answer(msg)
	}
	t.walking.Done()
	follow()
}

// walkFor returns the walk of the Python heap that a thread must wait for, or nil.
func (t *tracer) walkFor(msg *probesMessage) func() {
	p, measures := t.process(msg.Pid), msg.Kind == probesMessageKindMESSAGE_MEASURE
	if p == nil || !measures && heldAt(msg) == 0 {
		return nil
	}
	occasion := p.OccasionOf(&hooks.Table[msg.Argument], measures)
	if occasion == "" {
		return nil
	}
	return func() { p.Walker.WalkWhileWaiting(occasion, msg.Tid) }
}

// heldAt returns the op of the function at whose entry a thread waits, or 0.
func heldAt(msg *probesMessage) calls.Op {
	if msg.Kind != probesMessageKindMESSAGE_HOLD {
		return 0
	}
	return hooks.Table[msg.Argument].Op
}

func (t *tracer) answer(msg *probesMessage) {
	if msg.Ticket != 0 {
		atomic.StoreUint32(&t.control.Answers[int(msg.Ticket)%len(t.control.Answers)], msg.Ticket)
	}
}

func (t *tracer) process(pid uint32) *process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.processes[pid]
}

func (t *tracer) serve(msg *probesMessage) {
	switch p := t.process(msg.Pid); {
	case msg.Kind == probesMessageKindMESSAGE_DISCOVERY:
		t.serveDiscovery(msg, p)
	case msg.Kind == probesMessageKindMESSAGE_EXEC && t.options.Scope != nil && (p == nil || msg.Tid != msg.Pid || !t.inScope(msg.Pid)):
		// The agent keeps following only a program that keeps its links. The discovery probe may find any
		// other again.
		if p != nil {
			t.end(msg.Order, p)
		}
	case msg.Kind == probesMessageKindMESSAGE_FORK || msg.Kind == probesMessageKindMESSAGE_EXEC:
		t.start(msg, p)
	case p == nil:
	case heldAt(msg) == calls.Load:
		p.serveLoad(msg.Order)
	case heldAt(msg) == calls.Init:
		p.trace(msg.Order)
		p.ServeEntry(msg.Order, calls.Init)
	case msg.Kind == probesMessageKindMESSAGE_HOLD:
		p.ServeEntry(msg.Order, heldAt(msg))
	case msg.Kind == probesMessageKindMESSAGE_MEASURE:
		p.Measure(msg.Order, hooks.Table[msg.Argument].Op, msg.Tid, msg.Fingerprint != 0)
	case msg.Kind == probesMessageKindMESSAGE_RULE:
		p.SupplyRule(msg.Order, msg.Argument)
	case msg.Kind == probesMessageKindMESSAGE_PYTHON:
		p.SupplyPython(msg.Argument, msg.Fingerprint, msg.Frame)
	case msg.Kind == probesMessageKindMESSAGE_THREAD_EXIT:
		t.backlog.Add(msg.Order, func(s source.Sink) { s.ExitThread(msg.Pid, msg.Tid, msg.Order) })
	case msg.Kind == probesMessageKindMESSAGE_EXIT:
		t.end(msg.Order, p)
	}
}

func (t *tracer) end(order uint64, p *process) {
	p.End(order)
	t.mu.Lock()
	delete(t.processes, p.PID)
	t.mu.Unlock()
	t.detachAfterBurst(p)
}

// begin announces a process. carried has the probes that it keeps from before an exec.
func (t *tracer) begin(order uint64, identity source.Process, carried placed) *process {
	identity.ArenasOnly, identity.Walker = t.options.ArenasOnly, t.heaps.NewWalker(true)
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

func (t *tracer) start(msg *probesMessage, previous *process) {
	identity := source.Process{PID: msg.Pid}
	forked := msg.Kind == probesMessageKindMESSAGE_FORK
	if forked {
		identity.ParentPID, identity.ParentTID = uint32(msg.Argument), msg.Tid
	}
	var carried placed
	if previous != nil {
		if forked && previous.Preexisting {
			return // an attach found it first
		}
		previous.End(msg.Order)
		// Links belong to the main thread, and survive its exec.
		if !forked && msg.Tid == msg.Pid {
			carried = previous.probes
		} else {
			t.detach(previous)
		}
	}
	parent := t.process(identity.ParentPID)
	stage := traced
	if t.options.Scope == nil {
		stage = stageAfter(msg)
	}
	if parent != nil && stage == cudaUnusable {
		// It will be in no profile, so reading its own name and identity would only delay it.
		identity.Name, identity.Identity = parent.Name, parent.Identity
	}
	p := t.begin(msg.Order, identity, carried)
	p.forkedDuringAttach = msg.Order < t.attachedAt.Load() || !forked && previous != nil && previous.forkedDuringAttach && previous.ranInParentMemory
	p.stage = stage
	if parent != nil {
		p.Inherit(parent.Tracee)
		// Its tracer decides when it gets the postponed probes.
		p.postponed.Store(msg.PtraceStopped != 0 && msg.SharesMemory == 0 && parent.mayWait())
		if p.postponed.Load() && p.stage == cudaUnusable {
			return
		}
	}
	if forked && msg.PtraceStopped == 0 {
		p.NoteForkTime()
	}
	p.Refresh(msg.Order)
	p.detectLibc()

	heldByLoader := p.Space().Any(func(m *space.Mapping) bool { return m.Defines(calls.Load) && carried[m.Module].links != nil })
	// A process that ran in its parent's memory may have got its probes only after its exec.
	if msg.PtraceStopped == 0 && (!heldByLoader || previous.ranInParentMemory) {
		// It was not stopped. A second read finds any library that it loaded before the loader's probe was in
		// place.
		p.Refresh(msg.Order)
		// A process in its parent's memory, such as a vfork child or a sanitizer's helper, has no C library
		// of its own to call CUDA with until it execs.
		p.ranInParentMemory = msg.SharesMemory != 0
		// A process that ended before it was read needs a warning only if it started after the attach was
		// complete.
		if !p.ranInParentMemory && msg.CudaUnusable == 0 && (p.Space() == nil && !p.forkedDuringAttach || p.Space().Any((*space.Mapping).HasCUDA)) {
			p.trace(msg.Order) // it may be past cuInit
			p.Warn(msg.Order, warnings.MissedCalls.New("it was started under a debugger or another tracer, or by a raw system call, "+
				"and ran before the probes were in place, so its first calls may be missing"))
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
