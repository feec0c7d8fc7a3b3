package source

import (
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// AnswerPromptly asks the kernel for the shortest time slice for our threads.
// From Linux 6.12, such a thread takes the CPU as soon as it is woken, instead of
// milliseconds later. Its share of the CPU stays the same. New threads and
// children inherit the setting, so the command must have been forked already.
func AnswerPromptly() {
	const slice = 100 * time.Microsecond
	threads, _ := procfs.AllThreads(os.Getpid())
	for _, thread := range threads {
		if attributes, err := unix.SchedGetAttr(thread.PID, 0); err == nil && attributes.Policy == unix.SCHED_NORMAL {
			attributes.Runtime = uint64(slice)
			_ = unix.SchedSetAttr(thread.PID, attributes, 0)
		}
	}
}
