package bpf

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A thread that began a fork or an exec just before its probes were placed is already past them. So it must
// stay under ptrace until no thread can be in such a call.

// releasable is a child that has its probes, and is still under ptrace.
type releasable struct {
	*process
	// ticks has the CPU time that each thread had used when the probes were in place.
	ticks map[int]uint
}

// busyTicks is more CPU time than a thread uses from the start of such a call
// until its exec has replaced the memory, or its fork has locked it.
const busyTicks = 5

func newReleasable(p *process) releasable {
	r := releasable{p, map[int]uint{}}
	for _, thread := range threadsOf(p.PID) {
		r.ticks[thread.PID] = thread.UTime + thread.STime
	}
	return r
}

func threadsOf(pid uint32) (stats []procfs.ProcStat) {
	threads, _ := procfs.AllThreads(int(pid))
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil {
			stats = append(stats, stat)
		}
	}
	return stats
}

// canRelease reports whether no thread can be in such a call: each sleeps in another call, or has used too
// much CPU time since the probes were placed.
func (r releasable) canRelease() bool {
	threads := threadsOf(r.PID)
	for _, thread := range threads {
		isBusy := thread.State == "R" && thread.UTime+thread.STime >= r.ticks[thread.PID]+busyTicks
		if !isBusy && (thread.State != "S" || sleepsInForkOrExec(r.PID, thread.PID)) {
			return false
		}
	}
	return len(threads) > 0 && r.hasReadableMemory()
}

// These calls are in an interruptible sleep only on some file systems, such as FUSE.
func sleepsInForkOrExec(pid uint32, tid int) bool {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/syscall", pid, tid))
	var number int
	_, err := fmt.Sscan(string(text), &number)
	return err == nil && slices.Contains([]int{unix.SYS_CLONE, unix.SYS_CLONE3, unix.SYS_EXECVE, unix.SYS_EXECVEAT}, number)
}

// hasReadableMemory is false while an exec frees the memory, which can take seconds. If a fork is copying the
// memory, it waits for that.
func (r releasable) hasReadableMemory() bool {
	s := r.Space()
	if s == nil || len(s.Mappings) == 0 {
		return false
	}
	_, err := r.Memory.ReadAt(make([]byte, 1), int64(s.Mappings[0].Start))
	return !errors.Is(err, unix.EFAULT)
}
