package launch

// #cgo LDFLAGS: -Wl,--wrap=pthread_create -Wl,--wrap=mmap -Wl,--wrap=pthread_attr_init
// #include "resources.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	fewTasks = 256
	// keptThreads is enough for the shim source on two CPUs.
	keptThreads = 15
	// leastMemory is how much memory must be left under a limit for a run to start.
	leastMemory = 16 << 20
)

// LimitHeap makes the garbage collector work harder before a limit on memory is reached.
func LimitHeap() {
	if left := uint64(C.memory_left()); left < math.MaxInt64 {
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), int64(max(left/4*3, leastMemory))))
	}
}

// SpareThreads returns how many threads we may start for work that is not urgent.
func SpareThreads() uint64 { return max(uint64(C.task_limit().most)/16, 1) }

// HasFewTasks reports whether the limit on processes and threads is so low that the command may use it up.
func HasFewTasks() bool { return C.task_limit().most <= fewTasks }

// reserveResources makes sure that vramprof has the threads and memory to continue after the command starts.
func reserveResources() error {
	if HasFewTasks() {
		startThreads(keptThreads)
	}
	if C.memory_left() < leastMemory {
		return errors.New(C.GoString(C.limit_on_memory()))
	}
	return nil
}

// startThreads makes Go start threads until it has the given total. Go keeps them for later use.
func startThreads(total uint64) {
	release := make(chan struct{})
	var holders sync.WaitGroup
	for threads() < total {
		holding := make(chan struct{})
		holders.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(holding)
			<-release
		})
		<-holding
	}
	close(release)
	holders.Wait()
}

func threads() uint64 {
	sample := []metrics.Sample{{Name: "/sched/threads/total:threads"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// TaskLimitWarning returns a warning if vramprof uses a large part of the limit on processes and threads.
func TaskLimitWarning() string {
	limit, taken := C.task_limit(), threads()+1 // and the relay's witness
	if taken*4 < uint64(limit.most) {
		return ""
	}
	return fmt.Sprintf("vramprof takes about %d of the %d processes and threads that %s allows; raise it if the command needs them",
		taken, limit.most, C.GoString(limit.name))
}

// NameLimit adds to an error the resource limit that may have caused it.
func NameLimit(err error) error {
	// Some libraries pass on only an error's text.
	switch text := err.Error(); {
	case strings.Contains(text, unix.EMFILE.Error()):
		return fmt.Errorf("%w; raise the limit with ulimit -n", err)
	case strings.Contains(text, unix.ENOMEM.Error()) && C.memory_left() != math.MaxUint64:
		return fmt.Errorf("%w; %s", err, C.GoString(C.limit_on_memory()))
	case strings.Contains(text, unix.EAGAIN.Error()):
		return fmt.Errorf("%w; %s", err, C.GoString(C.limit_on_tasks()))
	}
	return err
}
