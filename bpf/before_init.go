package bpf

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/model/warnings"
)

// An attach finds children whose forks it did not see. cuInit opens the driver's device files, so a child
// that has only its parent's device files has not started CUDA.

// initTime is longer than cuInit takes to open the device files.
const initTime = 2 * time.Second

// deviceFiles returns a process's descriptors of the driver's device files.
func deviceFiles(pid uint32) (descriptors []int, err error) {
	folder := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if target, _ := os.Readlink(folder + entry.Name()); strings.Contains(target, "/dev/nvidia") {
			number, _ := strconv.Atoi(entry.Name())
			descriptors = append(descriptors, number)
		}
	}
	return descriptors, err
}

// isBeforeInit reports whether a child has not called cuInit yet. It is false if that is not known, as with a
// driver that has no device files.
func isBeforeInit(pid, parent uint32) bool {
	if inParent, _ := deviceFiles(parent); len(inParent) == 0 {
		return false
	}
	descriptors, err := deviceFiles(pid)
	return err == nil && !slices.ContainsFunc(descriptors, func(fd int) bool {
		const sameFile = 0 // KCMP_FILE
		order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(pid), uintptr(parent), sameFile, uintptr(fd), uintptr(fd), 0)
		return errno != 0 || order != 0
	})
}

// confirmBeforeInit checks a child again after its probe on cuInit has been placed, because the child may
// have entered cuInit just before that.
func (t *tracer) confirmBeforeInit(p *process, parent uint32) {
	if !isBeforeInit(p.PID, parent) {
		p.trace(currentOrder())
		return
	}
	inherited, _ := deviceFiles(p.PID)
	t.sleepers.Go(func() {
		if !t.sleep(initTime) {
			return
		}
		t.queues.add(p.PID, func() {
			now, _ := deviceFiles(p.PID)
			isNew := func(fd int) bool { return !slices.Contains(inherited, fd) }
			if t.process(p.PID) == p && p.stage == beforeInit && slices.ContainsFunc(now, isNew) {
				p.trace(currentOrder())
				p.Warn(currentOrder(), warnings.MissedCalls.New("it was starting CUDA just as vramprof attached, so its first calls may be missing"))
			}
		})
	})
}
