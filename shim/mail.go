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
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

const mailPatience = 100 * time.Millisecond

// inquiry is a question, and the thread that waits for its answer. Until then
// the thread does as it is told.
type inquiry struct {
	channel *channel
	box     *C.struct_mailbox
	data    []byte

	// Copies, since commands reuse the mailbox.
	question     uint32
	ring, ownPID uint32
	order        uint64
	hasLock      bool
	arguments    [5]uint64

	// isGone says whether the thread has died. Where that cannot be told, it says no.
	isGone func() bool
	died   bool // a command has found that it has
	// asker is its process, or 0 if it is not certain which that is.
	asker uint32
	pages source.Pages
}

// receipt is kept from an answer until its mailbox is free again.
type receipt struct {
	order  uint64
	isGone func() bool
}

// receipts has a place for each mailbox.
type receipts [C.MAILBOXES]atomic.Pointer[receipt]

// serveMail runs until the channel is closed.
func (t *tracer) serveMail() {
	for !t.isClosed() {
		word32(&t.header.heartbeat).Add(1)
		bell := word32(&t.header.mail_bell).Load()
		for i := range t.header.mailboxes {
			box := &t.header.mailboxes[i]
			if word32(&box.turn).Load() != C.TURN_ASKED || !word32(&box.turn).CompareAndSwap(C.TURN_ASKED, C.TURN_TAKEN) {
				continue
			}
			q := &inquiry{
				channel: t.channel, box: box, data: bytesOf(&t.header.data[i]),
				question: uint32(box.topic), ring: uint32(box.ring), ownPID: uint32(box.own_pid), order: uint64(box.order),
				hasLock: box.has_lock != 0, isGone: func() bool { return true },
			}
			for j := range q.arguments {
				q.arguments[j] = uint64(box.arguments[j])
			}
			t.serving.Go(func() {
				answer := t.serve(q)
				t.receipts[i].Store(&receipt{q.order, q.isGone})
				q.answer(answer)
			})
		}
		doze(&t.header.mail_bell, bell, mailPatience)
	}
}

func (t *tracer) serve(q *inquiry) (answer [2]uint64) {
	if q.ring == 0 {
		return t.serveRingless(q)
	}
	p := t.processAt(q.ring)
	// A question can outlast its process, whose ring is then another's.
	if p == nil || q.order < p.startedAt {
		return answer
	}
	q.isGone = func() bool { return t.isOver(p) }
	if p.isKnown {
		q.asker = p.PID
	}
	p.attend(q, func() {
		switch q.question {
		case C.ASK_LOADED:
			if added := (space.Range{First: q.arguments[1], Last: q.arguments[2]}); added.Last != 0 {
				p.Extend(q.order, added)
			} else {
				p.Refresh(q.order)
			}
			if q.arguments[0] != 0 {
				p.patchAgain(q.order)
			}
		case C.ASK_LEAVE:
			p.Warn(q.order, warnings.MissedCalls.New("with the shim, this glibc cannot set up its libraries' thread-local storage, "+
				"so it and its descendants ran unobserved").WithFix(useEBPF))
		case C.ASK_HOLD:
			p.Held(q.order, q.op())
		case C.ASK_MEASURE:
			p.Measure(q.order, q.op(), uint32(q.arguments[1]), q.arguments[2] != 0)
		case C.ASK_RULE:
			p.SupplyRule(q.order, q.arguments[0])
			p.noteReturnProbe(q.order, q.arguments[0])
		case C.ASK_PYTHON:
			p.SupplyPython(q.arguments[0], q.arguments[1])
		}
	})
	if q.question == C.ASK_HOLD && q.op() == calls.Exit {
		t.leave(p)
	}
	return answer
}

// serveRingless serves a process that is about to connect or exec.
func (t *tracer) serveRingless(q *inquiry) (answer [2]uint64) {
	pid, free := t.lockHolder(q.order)
	if free && q.hasLock {
		return answer // it has died
	}
	if free || pid == 0 {
		pid = q.ownPID // right unless it is in another namespace
		q.isGone = func() bool { return false }
	} else {
		asker := identify(pid)
		q.asker, q.isGone = pid, func() bool { return !asker.alive() }
	}
	if q.question == C.ASK_CONNECT {
		return t.connect(q, pid)
	}
	t.execs.expect(q, pid)
	return answer
}

// op returns the meaning of the function that a thread is held at.
func (q *inquiry) op() calls.Op { return hooks.Table[q.arguments[0]%uint64(len(hooks.Table))].Op }

func (q *inquiry) answer(values [2]uint64) {
	q.box.arguments[0], q.box.arguments[1] = C.u64(values[0]), C.u64(values[1])
	word32(&q.box.turn).Store(C.TURN_ANSWERED)
	wake(&q.box.turn)
}

// reclaimMail frees the mailboxes of processes that died while they waited.
func (t *tracer) reclaimMail() {
	for i := range t.header.mailboxes {
		box, r := &t.header.mailboxes[i], t.receipts[i].Load()
		turn := word32(&box.turn)
		isWaiting := func() bool { return turn.Load() == C.TURN_ANSWERED && word64(&box.order).Load() == r.order }
		// The thread may take its answer, and another the mailbox, just before it dies.
		if r != nil && isWaiting() && r.isGone() && isWaiting() {
			turn.CompareAndSwap(C.TURN_ANSWERED, C.TURN_FREE)
		}
		if turn.Load() == C.TURN_FREE {
			t.receipts[i].CompareAndSwap(r, nil)
		}
	}
}

// command has the waiting thread do something. The error is ESRCH if it died.
func (q *inquiry) command(command C.u32, a, b uint64) (uint64, error) {
	q.box.topic, q.box.arguments[0], q.box.arguments[1] = command, C.u64(a), C.u64(b)
	word32(&q.box.turn).Store(C.TURN_COMMANDED)
	wake(&q.box.turn)
	for waits := 0; word32(&q.box.turn).Load() == C.TURN_COMMANDED; waits++ {
		if q.died || q.channel.isClosed() || q.channel.hasTimedOut() || waits > 0 && q.isGone() {
			q.died = true
			return 0, syscall.ESRCH
		}
		doze(&q.box.turn, C.TURN_COMMANDED, mailPatience)
	}
	result := int64(q.box.arguments[0])
	if result < 0 {
		return 0, syscall.Errno(-result)
	}
	return uint64(result), nil
}

// ReadAt reads the asker's memory.
func (q *inquiry) ReadAt(p []byte, address int64) (int, error) {
	if q.asker != 0 {
		if n, err := source.ProcMemory(q.asker).ReadAt(p, address); err == nil {
			return n, nil
		}
	}
	q.pages.From = (*copier)(q)
	return q.pages.ReadAt(p, address)
}

// copier has the asker copy its own memory. That needs no right to debug it, but each read is a round trip.
type copier inquiry

func (c *copier) ReadAt(p []byte, address int64) (int, error) {
	n, err := (*inquiry)(c).command(C.COMMAND_READ, uint64(address), uint64(len(p)))
	return copy(p, c.data[:min(n, uint64(len(c.data)))]), err
}

func (q *inquiry) workingDirectory() string {
	if _, err := q.command(C.COMMAND_DIRECTORY, 0, 0); err != nil {
		return ""
	}
	path, _, _ := bytes.Cut(q.data, []byte{0})
	return string(path)
}
