package bpf

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/procstatus"
)

// ptraceStop makes sure that what a thread forks or execs next does not run until its probes are in place. A
// child does not inherit a link, and no BPF program can wait at that point, so this needs ptrace. Unlike
// SIGSTOP, a ptrace stop is hidden from the parent, and ends if vramprof dies. The thread is released again
// at once, so that debuggers and sanitizers still work.
func (t *tracer) ptraceStop(tid int) error {
	seized := make(chan error)
	onOwnThread(func() {
		err := seize(tid)
		if seized <- err; err == nil {
			t.follow(tid)
		}
	})
	return <-seized
}

// ptraceStopHere is ptraceStop with the caller's thread as the tracer, which saves the time to wake another
// thread. The goroutine must call the returned function last.
func (t *tracer) ptraceStopHere(tid int) (follow func()) {
	runtime.LockOSThread()
	isMain := unix.Gettid() == unix.Getpid()
	if !isMain && seize(tid) == nil {
		return func() { t.follow(tid) }
	}
	if runtime.UnlockOSThread(); isMain {
		_ = t.ptraceStop(tid)
	}
	return func() {}
}

func seize(tid int) error {
	return ptrace(unix.PTRACE_SEIZE, tid,
		unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEVFORK|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEEXEC)
}

// follow runs on the thread that has seized another. When that thread ends, the kernel releases all that it
// still traces.
func (t *tracer) follow(tid int) {
	tracingThreads.Add(1)
	defer tracingThreads.Add(-1)
	th := &tracingThread{tracer: t, id: unix.Gettid(), seen: map[int]bool{tid: true}, tasks: make(chan func() error)}
	var err error
	for err == nil {
		if th.released.Load() && th.hasWaitingChild.Load() && th.pendingChildren == 0 {
			return
		}
		err = th.serveStop(0)
	}
	th.hasWaitingChild.Store(false)
	// It traces nothing now, and the next fork need not wait for a new thread to start.
	if errors.Is(err, unix.ECHILD) && !th.released.Load() && tracingThreads.Load() < maxWaiting/keptShare {
		runtime.UnlockOSThread()
	}
}

// After a burst of forks, Go may keep maxWaiting/keptShare of the tracing threads for other work.
const keptShare = 8

var tracingThreads atomic.Int32

// tracingThread is a thread of ours that traces one thread, and what that starts.
type tracingThread struct {
	*tracer
	id int
	// seen has the threads that have stopped for it. pendingChildren counts the new ones that have not
	// stopped yet.
	seen            map[int]bool
	pendingChildren int
	// keepsOthers says that it traces a process that has to stay under ptrace.
	keepsOthers bool
	// hasWaitingChild says that it stays only for a child that waits for its probes; see bursts.go.
	hasWaitingChild, released atomic.Bool
	// tasks are calls to ptrace, which only this thread can make.
	tasks chan func() error
}

// onOwnThread starts a function on a thread that ends with it.
func onOwnThread(f func()) {
	locked := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			close(locked)
			f()
			return
		}
		// Go never ends the main thread. Keep it occupied while finding another.
		onOwnThread(f)
		runtime.UnlockOSThread()
		close(locked)
	}()
	<-locked
}

// childInfo is siginfo_t as waitid fills it.
type childInfo struct {
	_      [2]int32
	code   int32
	_      int32
	pid    int32
	_      int32
	status int32
	_      [100]byte
}

const cldTrapped = 4

func waitid(idType, id, options int) (info childInfo, err error) {
	err = unix.Waitid(idType, id, (*unix.Siginfo)(unsafe.Pointer(&info)), options|unix.WALL|unix.WNOTHREAD, nil)
	return info, err
}

var errRootExited = errors.New("the command has exited")

// serveStop handles one task or ptrace stop. It returns ECHILD once the thread traces nothing.
func (t *tracingThread) serveStop(options int) error {
	select {
	case task := <-t.tasks:
		return task()
	default:
	}
	// Look before reaping: the command's exit status is for whoever started it.
	info, err := waitid(unix.P_ALL, 0, unix.WEXITED|unix.WNOWAIT|options)
	pid := int(info.pid)
	switch {
	case errors.Is(err, unix.EINTR):
	case err != nil || pid == 0:
		return err
	case info.code == cldTrapped:
		if stop, err := waitid(unix.P_PID, pid, unix.WSTOPPED|unix.WNOHANG); err == nil && stop.pid != 0 {
			return t.resume(pid, int(stop.status>>8), unix.Signal(stop.status&0xff))
		}
	case pid == t.root:
		return errRootExited
	default:
		delete(t.seen, pid)
		_, _ = waitid(unix.P_PID, pid, unix.WEXITED|unix.WNOHANG)
	}
	return nil
}

// resume ignores ptrace's errors, which only mean that the thread has been killed.
func (t *tracingThread) resume(tid, event int, signal unix.Signal) error {
	// A thread that execs takes the main thread's ID.
	isNewChild := !t.seen[tid] && event != unix.PTRACE_EVENT_EXEC
	if t.seen[tid] = true; isNewChild {
		t.pendingChildren--
	}
	switch {
	case event == unix.PTRACE_EVENT_FORK || event == unix.PTRACE_EVENT_VFORK || event == unix.PTRACE_EVENT_CLONE:
		t.pendingChildren++
	case event == 0:
		_ = ptrace(unix.PTRACE_CONT, tid, uintptr(signal))
		return nil
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		_ = ptrace(unix.PTRACE_LISTEN, tid, 0) // job control: it stays stopped until SIGCONT
		return nil
	}
	pid := processOf(tid)
	if err := t.serveUntil(t.afterMessages(pid)); err != nil {
		return err
	}
	p := t.process(pid)
	if p != nil && p.postponed.Load() {
		if p.waitsUnder.Load() == t || isNewChild && !t.hasWaitingChild.Load() && !t.keepsOthers && t.postpone(p) {
			_ = ptrace(unix.PTRACE_CONT, tid, 0)
			return nil
		}
		if err := t.serveUntil(t.queues.add(pid, func() { t.catchUp(p) })); err != nil {
			return err
		}
	}
	if p != nil && p.usesLibc.Load() && !p.postponed.Load() {
		delete(t.seen, tid)
		_ = ptrace(unix.PTRACE_DETACH, tid, 0)
	} else {
		t.keepsOthers = true
		t.hasWaitingChild.Store(false)
		_ = ptrace(unix.PTRACE_CONT, tid, 0)
	}
	return nil
}

// serveUntil keeps serving while it waits, so that a parent does not wait for
// its child. Also, an exec waits until the threads that it kills are reaped, and
// meanwhile blocks a job that tries to seize one.
func (t *tracingThread) serveUntil(done <-chan struct{}) error {
	for {
		select {
		case <-done:
			return nil
		case <-time.After(time.Millisecond):
			if err := t.serveStop(unix.WNOHANG); err != nil {
				return err
			}
		}
	}
}

func processOf(tid int) uint32 {
	// This sends no signal, and finds only a main thread.
	if unix.Tgkill(tid, tid, 0) == nil {
		return uint32(tid)
	}
	return uint32(max(procstatus.Read(tid).Number("Tgid"), 0))
}

func ptrace(request, pid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
