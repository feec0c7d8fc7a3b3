package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/procstatus"
)

// Running is a process that somebody else has started.
type Running struct {
	pid   int
	pidfd *os.File
}

var errGone = errors.New("there is no such process; if it is in a container, use the PID that it has outside")

// FindRunning checks that a process exists and that we have permission to trace it.
func FindRunning(pid int) (*Running, error) {
	status := procstatus.Read(pid)
	switch process := status.Number("Tgid"); {
	case process < 0:
		return nil, errGone
	case process != pid:
		return nil, fmt.Errorf("it is a thread; its process is %d", process)
	case pid == os.Getpid():
		return nil, errors.New("it is vramprof itself")
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err == nil {
		memory.Close()
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("you do not have permission to trace it; use sudo, or start it with `vramprof run`")
	} else if status.Number("VmSize") <= 0 {
		return nil, errors.New("it has ended, or its main thread has ended, or it is a kernel thread")
	}
	pidfd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if errors.Is(err, unix.ESRCH) {
		return nil, errGone
	} else if err != nil {
		return nil, err
	}
	return &Running{pid, os.NewFile(uintptr(pidfd), "pidfd")}, nil
}

// Wait returns once the process or the context has ended.
func (r *Running) Wait(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { _ = r.pidfd.SetReadDeadline(time.Now()) })()
	raw, _ := r.pidfd.SyscallConn()
	_ = raw.Read(func(fd uintptr) bool { return hasEnded(int(fd), 0) })
}

// Close closes our handle. The process is not affected.
func (r *Running) Close() { r.pidfd.Close() }
