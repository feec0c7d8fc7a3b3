package bpf

import (
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/capture/source"
)

// currentOrder returns the time on the clock by which the probes order their records.
func currentOrder() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return uint64(now.Nano() - clockOffset())
}

// clockOffset returns how far our time namespace is ahead of the probes' clock, in nanoseconds.
var clockOffset = sync.OnceValue(func() int64 {
	var seconds, nanoseconds int64
	offsets, _ := os.ReadFile("/proc/self/timens_offsets")
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &seconds, &nanoseconds) // an older kernel has no such file
	return seconds*1e9 + nanoseconds
})

// adopt starts to follow a running process that has been registered. It must run in that process's queue.
func (t *tracer) adopt(order uint64, pid uint32, preexisting bool, carried placed) *process {
	p := t.begin(order, source.Process{PID: pid, Preexisting: preexisting}, carried)
	if preexisting {
		t.hookPreexisting(order, p)
	} else {
		p.Refresh(order)
		p.detectLibc()
	}
	p.readyAt = currentOrder()
	t.endIfGone(p)
	return p
}

// hookPreexisting places the probes of a process that may have been using CUDA for a long time.
func (t *tracer) hookPreexisting(order uint64, p *process) {
	_ = t.Muted.Put(p.PID, uint8(1)) // if the map is full, its threads only wait longer
	unmute := func() uint64 {
		defer t.Muted.Delete(p.PID) //nolint:errcheck // it fails only if Put did
		return currentOrder()
	}
	stat, _ := source.Stat(p.PID)
	parent := t.process(uint32(stat.PPID))
	if parent != nil && t.options.Scope == nil && isBeforeInit(p.PID, parent.PID) {
		p.stage = beforeInit
		p.Inherit(parent.Tracee)
	}
	p.Refresh(order)
	p.detectLibc()
	// A second read finds any library that it loaded before the loader's probe was in place.
	p.Refresh(order)
	if p.stage == beforeInit {
		t.confirmBeforeInit(p, parent.PID)
	}
	if p.stage == beforeInit {
		unmute()
	} else {
		p.ReadAtAttach(unmute)
	}
}

// endIfGone handles a process that was exiting while it was registered, and so sends no exit message.
func (t *tracer) endIfGone(p *process) {
	if hasEnded(p.PID) {
		t.queues.add(p.PID, func() {
			if t.process(p.PID) == p {
				t.end(currentOrder(), p)
			}
		})
	}
}

func hasEnded(pid uint32) bool {
	stat, err := source.Stat(pid)
	return source.Gone(err) || err == nil && stat.State == "Z" && stat.NumThreads <= 1
}

func (t *tracer) adoptPreexisting(pid uint32) (err error) {
	<-t.queues.add(pid, func() {
		if t.process(pid) != nil {
			return
		}
		// Its start must come before an exec that happens right after the registration.
		order := currentOrder()
		if err = t.register(pid); err == nil {
			t.adopt(order, pid, true, nil)
		}
	})
	return err
}

// Attach goes from parents to children, so that each child is either found
// here or reported by its parent's fork.
func (t *tracer) Attach(root int) error {
	source.AnswerPromptly()
	t.attachedAt.Store(math.MaxUint64)
	defer func() { t.attachedAt.Store(currentOrder()) }()
	if err := t.adoptPreexisting(uint32(root)); err != nil {
		return fmt.Errorf("cannot attach to %d: %w", root, err)
	}
	for parents := map[int]bool{root: true}; len(parents) > 0; {
		all, err := procfs.AllProcs()
		if err != nil {
			return fmt.Errorf("cannot list the processes: %w", err)
		}
		children := map[int]bool{}
		for _, proc := range all {
			// vramprof is itself a descendant of the shell that started it.
			if stat, err := proc.Stat(); err == nil && parents[stat.PPID] && proc.PID != os.Getpid() {
				children[proc.PID] = t.adoptPreexisting(uint32(proc.PID)) == nil
			}
		}
		parents = children
	}
	return nil
}
