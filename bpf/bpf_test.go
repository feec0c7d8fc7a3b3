package bpf

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/space"
)

// forever turns a hang into a failure.
const forever = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needPrivileges(t *testing.T) {
	t.Helper()
	if checkPrivileges() != nil {
		testenv.Lacks(t, "root, for eBPF")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(forever); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func TestFeatureProbe(t *testing.T) {
	needPrivileges(t)
	l, err := chooseLinker()
	must(t, err)
	defer l.finish()
	// The child makes the first call as it ends, and never the second.
	for forbidden, want := range map[int]bool{unix.SYS_EXIT_GROUP: true, unix.SYS_MKDIRAT: false} {
		if killed, err := killedByFilter(l, forbidden); killed != want || err != nil {
			t.Errorf("forbidding system call %d: got %v, %v; want %v", forbidden, killed, err, want)
		}
	}
}

// subject is testdata/fork_and_exec.c. Closing a pipe lets a thread continue.
type subject struct {
	*exec.Cmd
	forker             int
	forkPipe, execPipe *os.File
	output             *bufio.Reader
}

func startSubject(t *testing.T) *subject {
	s := &subject{Cmd: exec.Command(elftest.Build(t, "cc", "-pthread", "testdata/fork_and_exec.c"))}
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		must(t, err)
		t.Cleanup(func() { r.Close(); w.Close() })
		return r, w
	}
	s.ExtraFiles = make([]*os.File, 2)
	s.ExtraFiles[0], s.forkPipe = pipe()
	s.ExtraFiles[1], s.execPipe = pipe()
	output, stdout := pipe()
	must(t, output.SetDeadline(time.Now().Add(forever)))
	s.Stdout, s.output = stdout, bufio.NewReader(output)
	must(t, s.Start())
	t.Cleanup(func() {
		_ = s.Process.Kill()
		_ = s.Wait()
	})
	_, err := fmt.Fscanln(s.output, &s.forker)
	must(t, err)
	return s
}

func (s *subject) wantReplaced(t *testing.T) {
	t.Helper()
	if line, err := s.output.ReadString('\n'); line != "replaced\n" {
		t.Errorf("the exec did not finish: got %q, %v", line, err)
	}
}

// Exec waits for the tracer to reap the other threads, and blocks any attempt to
// seize one meanwhile. So reaping must not wait for the process's queue.
func TestExecPassesAThreadInPtraceStop(t *testing.T) {
	needPrivileges(t)
	opened, err := Open(source.Options{})
	must(t, err)
	defer opened.Close()
	tr, s := opened.(*tracer), startSubject(t)

	pid, release := uint32(s.Process.Pid), make(chan struct{})
	defer close(release)
	blocker := tr.queues.add(pid, func() { <-release })
	must(t, tr.ptraceStop(s.forker))
	s.forkPipe.Close()
	eventually(t, "the tracer waits for the queue", func() bool {
		tr.queues.mu.Lock()
		defer tr.queues.mu.Unlock()
		return tr.queues.last[pid] != blocker
	})
	s.execPipe.Close()
	s.wantReplaced(t)
}

// Go parks its main thread instead of ending it, and so would keep the tracees.
func TestTracingThreadsEnd(t *testing.T) {
	for range 200 {
		tid := make(chan int)
		onOwnThread(func() { tid <- unix.Gettid() })
		thread := <-tid
		if thread == os.Getpid() {
			t.Fatal("it ran on the main thread")
		}
		eventually(t, "the thread ends", func() bool { return unix.Tgkill(os.Getpid(), thread, 0) != nil })
	}
}

// holdAtExec leaves the subject's main thread waiting in a probe, with the test
// in vramprof's place. next returns the thread's next request.
func holdAtExec(t *testing.T) (k *kernel, s *subject, next func() probesMessage) {
	needPrivileges(t)
	k, err := loadKernel(source.Options{Lossless: true})
	must(t, err)
	messages, err := ringbuf.NewReader(k.Messages)
	must(t, err)
	s = startSubject(t)
	tr, p := &tracer{kernel: k}, &process{Tracee: &source.Tracee{}, probes: placed{}}
	t.Cleanup(func() {
		atomic.StoreUint32(&k.control.TracerGone, 1)
		tr.detach(p)
		messages.Close()
		k.close()
	})
	p.PID = uint32(s.Process.Pid)
	pidfd, err := unix.PidfdOpen(s.Process.Pid, 0)
	must(t, err)
	defer unix.Close(pidfd)
	must(t, k.Members.Put(int32(pidfd), &probesMember{Pid: p.PID, Tid: p.PID}))
	mapped, err := space.Read(p.PID, nil)
	must(t, err)
	for _, m := range mapped.Without(nil) {
		if m.Defines(calls.Exec) {
			sites, _ := m.Module.Sites()
			must(t, tr.attach(p, m.Module, sites))
		}
	}
	s.execPipe.Close()
	return k, s, func() (n probesMessage) {
		messages.SetDeadline(time.Now().Add(forever))
		record, err := messages.Read()
		must(t, err)
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&n)), unsafe.Sizeof(n)), record.RawSample)
		return n
	}
}

// A thread that gets no CPU for a while can find a later answer in place of its own.
func TestOverwrittenAnswerIsAskedForAgain(t *testing.T) {
	k, s, next := holdAtExec(t)
	first, tickets := next(), uint32(len(k.control.Answers))
	atomic.StoreUint32(&k.control.Answers[first.Ticket%tickets], first.Ticket+tickets)
	again := next()
	if first.Order = again.Order; again != first {
		t.Fatalf("got %+v, want %+v", again, first)
	}
	atomic.StoreUint32(&k.control.TracerGone, 1)
	s.wantReplaced(t)
}

func TestThreadKilledWhileWaitingMissesNothing(t *testing.T) {
	k, s, next := holdAtExec(t)
	next()
	must(t, s.Process.Kill())
	if err := s.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("it ended with %v", err)
	}
	if missed := atomic.LoadUint64(&k.control.MissedHolds); missed != 0 {
		t.Errorf("%d holds count as missed", missed)
	}
}
