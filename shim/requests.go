package shim

// #include "channel.h"
import "C"

import (
	"bytes"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

const (
	futexTimeout = 250 * time.Millisecond
	// heartbeatInterval is far below the silenceLimit. Each beat wakes several threads, also while the program is idle.
	heartbeatInterval = time.Second
)

// request is what a thread of the program has asked for. The thread runs our commands until it has the
// answer.
type request struct {
	channel *channel
	slot    *C.struct_request_slot
	data    []byte

	// These are copies, because commands reuse the slot.
	kind         uint32
	ring, ownPID uint32
	order        uint64
	hasLock      bool
	arguments    [5]uint64

	// isGone says whether the thread has died. Where that cannot be told, it says no.
	isGone func() bool
	died   bool // a command has found that the thread has died
	// pid is the thread's process, or 0 if that is not certain.
	pid   uint32
	pages source.Pages
}

// answeredRequests has the request of each slot, from its answer until the slot is free again.
type answeredRequests [C.REQUEST_SLOTS]atomic.Pointer[request]

// serveRequests runs until the channel is closed.
func (t *tracer) serveRequests() {
	for !t.isClosed() {
		word32(&t.header.heartbeat).Add(1)
		counter := word32(&t.header.request_futex).Load()
		for i := range t.header.slots {
			slot := &t.header.slots[i]
			if word32(&slot.state).Load() != C.SLOT_REQUESTED || !word32(&slot.state).CompareAndSwap(C.SLOT_REQUESTED, C.SLOT_TAKEN) {
				continue
			}
			q := &request{
				channel: t.channel, slot: slot, data: bytesOf(&t.header.data[i]),
				kind: uint32(slot.kind), ring: uint32(slot.ring), ownPID: uint32(slot.own_pid), order: uint64(slot.order),
				hasLock: slot.has_lock != 0, isGone: func() bool { return true },
			}
			copy(bytesOf(&q.arguments), bytesOf(&slot.arguments))
			t.serving.Go(func() {
				answer := t.serve(q)
				t.answered[i].Store(q)
				q.answer(answer)
			})
		}
		futexWait(&t.header.request_futex, counter, heartbeatInterval)
	}
}

func (t *tracer) serve(q *request) (answer [2]uint64) {
	if q.ring == 0 {
		return t.serveRingless(q)
	}
	p := t.processAt(q.ring)
	// A request can outlast its process, whose ring may then belong to another.
	if p == nil || q.order < p.startedAt {
		return answer
	}
	q.isGone = func() bool { return t.hasEnded(p) }
	if p.pidIsCertain {
		q.pid = p.PID
	}
	var occasion holders.Occasion
	p.serveInTurn(q, func() {
		switch q.kind {
		case C.REQUEST_LOADED:
			if added := (space.Range{First: q.arguments[1], Last: q.arguments[2]}); added.Last != 0 {
				p.Extend(q.order, added)
			} else {
				p.Refresh(q.order)
			}
			if q.arguments[0] != 0 {
				p.patchAgain(q.order)
			}
		case C.REQUEST_LEAVE:
			p.Warn(q.order, warnings.MissedCalls.New("with the shim, this glibc cannot set up its libraries' thread-local storage, "+
				"so it and its descendants ran unobserved").WithFix(useEBPF))
		case C.REQUEST_HOLD:
			p.ServeEntry(q.order, q.op())
			occasion = p.OccasionOf(q.hook(), false)
		case C.REQUEST_MEASURE:
			p.Measure(q.order, q.op(), uint32(q.arguments[1]), q.arguments[2] != 0)
			occasion = p.OccasionOf(q.hook(), true)
		case C.REQUEST_RULE:
			p.SupplyRule(q.order, q.arguments[0])
			p.noteReturnProbe(q.order, q.arguments[0])
		case C.REQUEST_PYTHON:
			p.SupplyPython(q.arguments[0], q.arguments[1], q.arguments[2])
		}
	})
	if occasion != "" {
		p.Walker.WalkWhileWaiting(occasion, uint32(q.arguments[1]))
	}
	if q.kind == C.REQUEST_HOLD && q.op() == calls.Exit {
		t.announceExit(p)
	}
	return answer
}

// serveRingless serves a process that is about to connect or exec.
func (t *tracer) serveRingless(q *request) (answer [2]uint64) {
	pid, free := t.lockHolder(q.order)
	if free && q.hasLock {
		return answer // it has died
	}
	if free || pid == 0 {
		pid = q.ownPID // right unless it is in another namespace
		q.isGone = func() bool { return false }
	} else {
		sender := identify(pid)
		q.pid, q.isGone = pid, func() bool { return !sender.alive() }
	}
	if q.kind == C.REQUEST_CONNECT {
		return t.connect(q, pid)
	}
	t.execs.expect(q, pid)
	return answer
}

// hook returns the function that a thread is held at.
func (q *request) hook() *calls.Hook { return &hooks.Table[q.arguments[0]%uint64(len(hooks.Table))] }

func (q *request) op() calls.Op { return q.hook().Op }

func (q *request) answer(values [2]uint64) {
	q.slot.arguments[0], q.slot.arguments[1] = C.u64(values[0]), C.u64(values[1])
	word32(&q.slot.state).Store(C.SLOT_ANSWERED)
	futexWake(&q.slot.state)
}

// reclaimSlots frees the slots of processes that died while they waited.
func (t *tracer) reclaimSlots() {
	for i := range t.header.slots {
		slot, r := &t.header.slots[i], t.answered[i].Load()
		state := word32(&slot.state)
		isWaiting := func() bool { return state.Load() == C.SLOT_ANSWERED && word64(&slot.order).Load() == r.order }
		// Just before it dies, the thread may take its answer, and another thread may claim the slot.
		if r != nil && isWaiting() && r.isGone() && isWaiting() {
			state.CompareAndSwap(C.SLOT_ANSWERED, C.SLOT_FREE)
		}
		if state.Load() == C.SLOT_FREE {
			t.answered[i].CompareAndSwap(r, nil)
		}
	}
}

// command has the waiting thread do something. The error is ESRCH if it died.
func (q *request) command(command C.u32, a, b uint64) (uint64, error) {
	q.slot.kind, q.slot.arguments[0], q.slot.arguments[1] = command, C.u64(a), C.u64(b)
	word32(&q.slot.state).Store(C.SLOT_COMMAND)
	futexWake(&q.slot.state)
	for waits := 0; word32(&q.slot.state).Load() == C.SLOT_COMMAND; waits++ {
		if q.died || q.channel.isClosed() || q.channel.hasTimedOut() || waits > 0 && q.isGone() {
			q.died = true
			return 0, syscall.ESRCH
		}
		futexWait(&q.slot.state, C.SLOT_COMMAND, futexTimeout)
	}
	result := int64(q.slot.arguments[0])
	if result < 0 {
		return 0, syscall.Errno(-result)
	}
	return uint64(result), nil
}

// ReadAt reads the memory of the process that sent the request.
func (q *request) ReadAt(p []byte, address int64) (int, error) {
	if q.pid != 0 {
		if n, err := source.ProcMemory(q.pid).ReadAt(p, address); err == nil {
			return n, nil
		}
	}
	q.pages.From = (*copier)(q)
	return q.pages.ReadAt(p, address)
}

// copier makes the process copy its own memory. That needs no right to debug it, but each read is a round
// trip.
type copier request

func (c *copier) ReadAt(p []byte, address int64) (int, error) {
	n, err := (*request)(c).command(C.COMMAND_READ, uint64(address), uint64(len(p)))
	return copy(p, c.data[:min(n, uint64(len(c.data)))]), err
}

func (q *request) workingDirectory() string {
	if _, err := q.command(C.COMMAND_DIRECTORY, 0, 0); err != nil {
		return ""
	}
	path, _, _ := bytes.Cut(q.data, []byte{0})
	return string(path)
}
