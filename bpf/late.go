package bpf

import (
	"fmt"
	"math"
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/capture/source"
)

// presentOrder is on the clock that the probes use.
func presentOrder() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return uint64(now.Nano())
}

// adopt starts to follow a running process that has been enrolled. It is a job
// of that process's queue.
func (t *tracer) adopt(order uint64, pid uint32, late bool, carried placed) *process {
	p := t.begin(order, source.Process{PID: pid, Late: late}, carried)
	if late {
		t.join(order, p)
	} else {
		p.Refresh(order)
		p.noteLaunchers()
	}
	p.readyAt = presentOrder()
	t.endIfGone(p)
	return p
}

// join places the probes of a process that may have been using CUDA for long.
func (t *tracer) join(order uint64, p *process) {
	_ = t.Muted.Put(p.PID, uint8(1)) // if the map is full, its threads only wait longer
	unmute := func() uint64 {
		defer t.Muted.Delete(p.PID) //nolint:errcheck // it fails only if Put did
		return presentOrder()
	}
	stat, _ := source.Stat(p.PID)
	parent := t.process(uint32(stat.PPID))
	if parent != nil && t.options.Scope == nil && isDormant(p.PID, parent.PID) {
		p.stage = gated
		p.Inherit(parent.Tracee)
	}
	p.Refresh(order)
	p.noteLaunchers()
	// A library that it loaded before the loader's probe was in place shows only now.
	p.Refresh(order)
	if p.stage == gated {
		t.confirmDormant(p, parent.PID)
	}
	if p.stage == gated {
		unmute()
	} else {
		p.Join(unmute)
	}
}

// endIfGone is for a process that was exiting as it was enrolled, and so sends no notice.
func (t *tracer) endIfGone(p *process) {
	if hasEnded(p.PID) {
		t.queues.add(p.PID, func() {
			if t.process(p.PID) == p {
				t.end(presentOrder(), p)
			}
		})
	}
}

func hasEnded(pid uint32) bool {
	stat, err := source.Stat(pid)
	return source.Gone(err) || err == nil && stat.State == "Z" && stat.NumThreads <= 1
}

func (t *tracer) adoptLate(pid uint32) (err error) {
	<-t.queues.add(pid, func() {
		if t.process(pid) != nil {
			return
		}
		// The news of its start must precede that of an exec straight after the enrolment.
		order := presentOrder()
		if err = t.enrol(pid); err == nil {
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
	defer func() { t.attachedAt.Store(presentOrder()) }()
	if err := t.adoptLate(uint32(root)); err != nil {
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
				children[proc.PID] = t.adoptLate(uint32(proc.PID)) == nil
			}
		}
		parents = children
	}
	return nil
}
