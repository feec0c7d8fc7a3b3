package bpf

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/model/calls"
)

// suspendAfter is longer than most libraries take to be looked at.
const suspendAfter = time.Millisecond

// suspendSoon lets a thread that waits in a probe sleep, if the wait goes on. The
// function that it returns must be called before the answer.
//
// A thread that polls takes a CPU, and often loses it while it holds its mmap
// lock. Placing a probe needs that lock in every process that maps the file, so
// a few such threads can stretch milliseconds into seconds.
func (t *tracer) suspendSoon(n *probesMessage) (release func()) {
	// Probes are placed only at these two.
	if op := heldAt(n); t.options.Scope != nil || op != calls.Load && op != calls.Init {
		return func() {}
	}
	done, released := make(chan struct{}), make(chan struct{})
	tid := int(n.Tid)
	// interrupt runs on the thread's tracer. The thread stops as it leaves the kernel.
	interrupt := func() bool {
		// A thread that has given up may be in a system call, which the stop would interrupt.
		if currentOrder()-n.Order > uint64(silenceTimeout/2) || ptrace(unix.PTRACE_INTERRUPT, tid, 0) != nil {
			return false
		}
		t.answer(n)
		return true
	}
	seizeAndSuspend := func() {
		defer close(released)
		// A thread that has another tracer goes on polling.
		if ptrace(unix.PTRACE_SEIZE, tid, 0) != nil {
			return
		}
		if interrupt() {
			<-done
		}
		// If it has yet to stop, the end of this thread lets it go.
		_ = ptrace(unix.PTRACE_DETACH, tid, 0)
	}
	timer := time.AfterFunc(suspendAfter, func() {
		var ours *tracingThread
		if p := t.process(n.Pid); p != nil {
			ours = p.waitsUnder.Load()
		}
		// As at any stop, that tracer lets the thread go on when its process's jobs have run.
		if !ours.send(func() error {
			interrupt()
			close(released)
			return ours.serveUntil(done)
		}) {
			onOwnThread(seizeAndSuspend)
		}
	})
	return func() {
		close(done)
		if !timer.Stop() {
			<-released
		}
	}
}
