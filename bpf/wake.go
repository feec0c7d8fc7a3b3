package bpf

/*
#include <signal.h>

static void do_nothing(int signal) {
    (void)signal;
}

// Go's own handlers let a system call start again.
static void interrupt_calls_at(int signal) {
    sigaction(signal, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_ONSTACK}, NULL);
}
*/
import "C"

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A waiting child's tracer sleeps in waitid, and only a signal can wake it.

// wakeSignal is that signal. Linux has no use for it.
const wakeSignal = unix.SIGSTKFLT

var prepareWake = sync.OnceFunc(func() { C.interrupt_calls_at(C.int(wakeSignal)) })

// wake signals the thread, and reports whether it still exists.
func (t *tracingThread) wake() bool {
	prepareWake()
	return unix.Tgkill(os.Getpid(), t.id, wakeSignal) == nil
}

// release takes the waiting child out of ptrace by ending its tracer, which may be nil. PTRACE_DETACH would
// need the child to be stopped, and a stop makes some system calls fail.
func (t *tracingThread) release() {
	if t == nil {
		return
	}
	t.released.Store(true)
	// The wait has a limit because the tracer may be waiting for our caller.
	for began := time.Now(); t.hasWaitingChild.Load() && time.Since(began) < longestPause; time.Sleep(time.Millisecond / 10) {
		if !t.wake() {
			t.hasWaitingChild.Store(false)
		}
	}
}

// send gives a task to a waiting child's tracer, which may be nil. It reports whether the tracer took it.
func (t *tracingThread) send(task func() error) bool {
	for t != nil && t.hasWaitingChild.Load() && t.wake() {
		select {
		case t.tasks <- task:
			return true
		case <-time.After(time.Millisecond / 10):
		}
	}
	return false
}
