package bpf

/*
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

#include "fork.h"

// Forks a process that keeps the given descriptors open until the pipe's other end is closed. They must be
// sorted, and include the pipe.
static int fork_closer(const int *kept, size_t count, int pipe) {
    int pid = fork_with_signals_blocked();
    if (pid != 0)
        return pid;
    unsigned from = 0;
    for (size_t i = 0; i < count; from = kept[i++] + 1)
        syscall(SYS_close_range, from, kept[i] - 1, 0);
    syscall(SYS_close_range, from, ~0U, 0);
    char byte;
    _exit(read(pipe, &byte, 1) != 0);
}
*/
import "C"

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/vramprof/vramprof/internal/target/space"
)

// perfLinker is for kernels without uprobe_multi. Each probe is a perf event.
// The kernel closes these one at a time, in tens of milliseconds each, and
// opens none meanwhile.
type perfLinker struct {
	// turn is held for reading while probes are placed, since a process waits for those.
	turn    sync.RWMutex
	mu      sync.Mutex
	unused  probes
	closing sync.WaitGroup
	working bool
}

// maxUnused is how many links may wait to be closed before new processes wait for that.
const maxUnused = 4096

func (*perfLinker) attachType() ebpf.AttachType { return ebpf.AttachNone }

func (l *perfLinker) link(module *space.Module, program *ebpf.Program, pid uint32, entries, returns []place) (probes, error) {
	exe, err := executable(module)
	if err != nil {
		return nil, err
	}
	for l.closeOne(maxUnused) {
	}
	l.turn.RLock()
	defer l.turn.RUnlock()
	var links probes
	for i, p := range slices.Concat(entries, returns) {
		attach := exe.Uprobe
		if i >= len(entries) {
			attach = exe.Uretprobe
		}
		made, err := attach("vramprof", program, &link.UprobeOptions{Address: p.offset, Cookie: p.cookie, PID: int(pid)})
		if err != nil {
			l.unlink(links)
			return nil, fmt.Errorf("%w (on this kernel probes need CAP_SYS_ADMIN, and two file descriptors each)", err)
		}
		links = append(links, made)
	}
	return links, nil
}

func (l *perfLinker) unlink(links probes) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unused = append(l.unused, links...); l.working {
		return
	}
	l.working = true
	l.closing.Go(func() {
		for l.closeOne(0) {
		}
	})
}

func (l *perfLinker) unlinkNow(links probes) {
	awaitAtMost(time.Duration(len(links))*200*time.Millisecond, func() {
		for _, unused := range links {
			unused.Close()
		}
	})
}

// closeOne closes a link, and returns true, if more than the given number are waiting to be closed.
func (l *perfLinker) closeOne(beyond int) bool {
	l.mu.Lock()
	if len(l.unused) <= beyond {
		l.working = l.working && beyond > 0
		l.mu.Unlock()
		return false
	}
	next := l.unused[0]
	l.unused = l.unused[1:]
	l.mu.Unlock()

	l.turn.Lock()
	defer l.turn.Unlock()
	next.Close()
	return true
}

// finish lets a child process close the remaining links, so that vramprof can exit without waiting.
func (l *perfLinker) finish() {
	l.mu.Lock()
	rest := l.unused
	l.unused = nil
	l.mu.Unlock()
	if reader, writer, err := os.Pipe(); err == nil {
		defer writer.Close()
		kept := []C.int{C.int(reader.Fd())}
		for _, unused := range rest {
			// The link holds its perf event open.
			if raw, ok := unused.(interface{ FD() int }); ok {
				kept = append(kept, C.int(raw.FD()))
			}
		}
		if slices.Sort(kept); len(rest) > 0 {
			C.fork_closer(&kept[0], C.size_t(len(kept)), C.int(reader.Fd()))
		}
		reader.Close()
	}
	for _, unused := range rest {
		unused.Close()
	}
	l.closing.Wait()
}
