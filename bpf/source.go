// Package bpf captures CUDA calls with eBPF programs on uprobes. It is meant for the vramprof command, so its
// interface uses that command's internal types.
package bpf

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

const (
	pollInterval = event.Resolution
	// Each beat wakes several threads, also while the program is idle.
	heartbeatInterval = silenceTimeout / 6
	// maxBatch lets Poll return while a program floods the ring.
	maxBatch = 1 << 16
)

type tracer struct {
	*kernel
	root    int
	options source.Options
	backlog source.Backlog
	heaps   *source.Heaps
	// walking counts the threads that may be waiting for a walk of their heap, which is not a job of their queue.
	walking  sync.WaitGroup
	records  *ringbuf.Reader
	messages *ringbuf.Reader

	queues   queues
	flushMu  sync.Mutex
	flushed  chan struct{}
	served   chan struct{} // closed when the last message has been read
	stopping chan struct{}
	// sleepers are the goroutines of sendHeartbeats, watch and confirmBeforeInit, which end when stopping is closed.
	sleepers sync.WaitGroup
	// attachedAt is the order at which an attach had all its probes in place.
	attachedAt atomic.Uint64

	mu        sync.Mutex
	processes map[uint32]*process
	discovery discovery
	bursts    bursts

	missedHolds uint64 // how many have been reported
	lostRecords uint64

	idleness  source.Idleness
	hasWaited bool // in WaitWhileIdle
	record    ringbuf.Record
	call      wire.Call
}

// Open loads the eBPF programs, and returns a source that is also a [source.Attacher]. The caller must
// close it. The error is one of these:
//
//   - It wraps [ErrPrivileges] if the process lacks the capabilities.
//   - The programs failed to load, and the kernel is older than Linux 6.1.
//   - The kernel's verifier rejected the programs. The message has its log.
//   - The kernel refused in spite of the capabilities, as in a user namespace or under seccomp.
//   - It wraps any other cause, such as a kernel without BTF, or a lack of memory or file descriptors.
//
// Open does not check that ptrace is allowed. The source's Follow method reports that.
func Open(options source.Options) (source.Source, error) {
	k, err := loadKernel(options)
	if err != nil {
		return nil, err
	}
	t := &tracer{
		kernel: k, options: options, processes: map[uint32]*process{}, queues: queues{last: map[uint32]chan struct{}{}},
		flushed: make(chan struct{}, 1), served: make(chan struct{}), stopping: make(chan struct{}),
	}
	if t.records, err = ringbuf.NewReader(k.Records); err == nil {
		t.messages, err = ringbuf.NewReader(k.Messages)
	}
	if err != nil {
		k.close()
		return nil, fmt.Errorf("cannot map the eBPF rings: %w", err)
	}
	longestWait := source.LongestWalk
	if options.Scope != nil {
		longestWait = agentRequestTimeout * 3 / 4
	}
	t.heaps = source.NewHeaps(options, currentOrder, longestWait)
	go t.serveMessages()
	t.sleepers.Go(t.sendHeartbeats)
	if options.Scope != nil {
		source.AnswerPromptly()
		t.watch()
	}
	return t, nil
}

func (t *tracer) Limits() (limits []source.Obstacle) {
	add := func(message, fix string) { limits = append(limits, source.Obstacle{Message: message, Fix: fix}) }
	if t.killsUnderSeccomp {
		add("on this kernel a return probe kills a process under a seccomp filter, so such processes are not traced", "update the kernel")
	}
	if _, slow := t.linker.(*perfLinker); slow && t.options.Scope == nil {
		add("this kernel places probes one by one, so processes start slowly", "use Linux 6.10 or later, or 6.6 from 6.6.35 on")
	}
	if t.options.Scope != nil && !has(unix.CAP_SYS_PTRACE) {
		add("without CAP_SYS_PTRACE the agent cannot see other users' processes, so it does not trace them", "")
	}
	return limits
}

func (t *tracer) Environment(user []string) []string { return user }

// register makes the kernel report a process's forks, execs and exit.
func (t *tracer) register(pid uint32) error {
	if err := t.registerThread(pid, pid, 0); err != nil {
		return err
	}
	// An exec in another thread ends the main thread, and its registration with it.
	threads, _ := procfs.AllThreads(int(pid))
	for _, thread := range threads {
		if tid := uint32(thread.PID); tid != pid {
			_ = t.registerThread(pid, tid, pidfdThread) // fails if it has ended, or before Linux 6.9
		}
	}
	return nil
}

// pidfdThread is the kernel's PIDFD_THREAD.
const pidfdThread = unix.O_EXCL

func (t *tracer) registerThread(pid, tid uint32, flags int) error {
	pidfd, err := unix.PidfdOpen(int(tid), flags)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	return t.Members.Update(int32(pidfd), &probesMember{Pid: pid, Tid: tid}, ebpf.UpdateAny)
}

func (t *tracer) Follow(pid int, _ string) error {
	if err := t.register(uint32(pid)); err != nil {
		return fmt.Errorf("cannot follow process %d: %w", pid, err)
	}
	t.root = pid
	source.AnswerPromptly()
	if err := t.ptraceStop(pid); err != nil {
		return fmt.Errorf("the eBPF source needs ptrace to pause new processes, which is refused (%w); "+
			"check kernel.yama.ptrace_scope, and that no debugger follows vramprof's children", err)
	}
	return nil
}

// sendHeartbeats tells waiting threads that vramprof is still running.
func (t *tracer) sendHeartbeats() {
	for t.sleep(heartbeatInterval) {
		atomic.AddUint32(&t.control.Heartbeat, 1)
	}
}

// sleep returns false as soon as the tracer is stopping.
func (t *tracer) sleep(d time.Duration) bool {
	select {
	case <-t.stopping:
		return false
	case <-time.After(d):
		return true
	}
}

func (t *tracer) Poll(sink source.Sink) error {
	t.rules.ResumeReadings()
	wait := pollInterval
	if t.hasWaited {
		wait = 0
	}
	// Every call that happened before the backlog's latest entry is in the ring by this time.
	covered := t.backlog.Latest()
	t.records.SetDeadline(time.Now().Add(wait))
	drained, err := t.readRecords(sink, maxBatch)
	if drained {
		t.backlog.Deliver(sink, covered)
	}
	t.reportLosses(sink)
	return err
}

func (t *tracer) Wake() {
	t.Interject(func() {}) // which ends WaitWhileIdle
	_ = t.records.Flush()
}

func (t *tracer) Interject(do func()) { t.backlog.Add(currentOrder(), func(source.Sink) { do() }) }

func (t *tracer) readRecords(sink source.Sink, limit int) (drained bool, err error) {
	for range limit {
		err := t.records.ReadInto(&t.record)
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, ringbuf.ErrFlushed) {
			return true, nil
		}
		if err == nil {
			err = t.call.Decode(t.record.RawSample)
		}
		if err != nil {
			return false, fmt.Errorf("reading the eBPF ring: %w", err)
		}
		// The analyzer must know of a loss before it judges the records that follow.
		if lost := atomic.LoadUint64(&t.control.LostRecords); lost != t.lostRecords {
			t.lostRecords = lost
			sink.Lost(lost)
		}
		t.backlog.Deliver(sink, t.call.Order)
		t.idleness.NoteCall()
		sink.Call(&t.call)
	}
	return false, nil
}

func (t *tracer) reportLosses(sink source.Sink) {
	sink.Lost(atomic.LoadUint64(&t.control.LostRecords))
	if missed := atomic.LoadUint64(&t.control.MissedHolds); missed > t.missedHolds {
		t.missedHolds = missed
		sink.Warn(source.AnyProcess, warnings.MissedCalls.New("a process started or loaded a library while vramprof was stopped, so its calls may be missing"))
	}
}

func (t *tracer) Finish(sink source.Sink) error {
	t.flush()
	t.queues.wait()
	// Processes that are still running could keep the ring from ever becoming empty.
	limit := t.records.AvailableBytes()/wire.MinRecordBytes + 1
	t.records.SetDeadline(time.Now())
	var err error
	// The first passes may end at a deadline or a wake-up that was left pending.
	for range 3 {
		if _, err = t.readRecords(sink, limit); err != nil {
			break
		}
	}
	t.backlog.Deliver(sink, math.MaxUint64)
	t.reportLosses(sink)
	t.stop()
	return err
}

// stop releases every waiting thread, and starts to remove the probes.
func (t *tracer) stop() {
	if atomic.SwapUint32(&t.control.TracerGone, 1) != 0 {
		return
	}
	close(t.stopping)
	t.heaps.Stop()
	t.messages.Close()
	<-t.served
	t.walking.Wait()
	t.sleepers.Wait()
	t.bursts.wait()
	t.queues.wait()
	t.queues.wait() // an adoption may have added the end of its process
	t.bursts.detaching.Wait()
	for driver, probe := range t.discovery.byDriver {
		t.linker.unlink(probe.probes)
		driver.Release()
	}
	for _, p := range t.processes {
		t.detach(p)
	}
}

func (t *tracer) Close() error {
	t.stop()
	t.records.Close()
	return t.close()
}
