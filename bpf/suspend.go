package bpf

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/model/calls"
)

// suspendAfter is longer than vramprof takes to inspect most libraries.
const suspendAfter = time.Millisecond

// suspendSoon puts a thread that polls in a probe to sleep with ptrace, if it has to wait for long. The
// returned function must be called before the thread gets its answer.
//
// A thread that polls takes a CPU, and often loses it while it holds its mmap
// lock. Placing a probe needs that lock in every process that maps the file, so
// a few such threads can stretch milliseconds into seconds.
func (t *tracer) suspendSoon(msg *probesMessage) (release func()) {
	// Probes are placed only at these two.
	if op := heldAt(msg); t.options.Scope != nil || op != calls.Load && op != calls.Init {
		return func() {}
	}
	done, released := make(chan struct{}), make(chan struct{})
	tid := int(msg.Tid)
	// interrupt runs on the thread's tracer. The thread stops as it leaves the kernel.
	interrupt := func() bool {
		// A thread whose wait has timed out may be in a system call, which the stop would interrupt.
		if currentOrder()-msg.Order > uint64(silenceTimeout/2) || ptrace(unix.PTRACE_INTERRUPT, tid, 0) != nil {
			return false
		}
		t.answer(msg)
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
		// If it has not stopped yet, it is released when this thread ends.
		_ = ptrace(unix.PTRACE_DETACH, tid, 0)
	}
	timer := time.AfterFunc(suspendAfter, func() {
		var ours *tracingThread
		if p := t.process(msg.Pid); p != nil {
			ours = p.waitsUnder.Load()
		}
		// As after any stop, that tracer resumes the thread once its process's jobs have run.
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
