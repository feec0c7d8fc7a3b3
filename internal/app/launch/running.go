package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Running is a process that somebody else has started.
type Running struct {
	pid   int
	pidfd *os.File
}

var errGone = errors.New("there is no such process; if it is in a container, use the PID that it has outside")

// FindRunning returns a process that we may look into.
func FindRunning(pid int) (*Running, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil, errGone
	}
	status, err := proc.NewStatus()
	switch {
	case err != nil:
		return nil, errGone
	case status.TGID != pid:
		return nil, fmt.Errorf("it is a thread; its process is %d", status.TGID)
	case pid == os.Getpid():
		return nil, errors.New("it is vramprof itself")
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err == nil {
		memory.Close()
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("it is not ours to trace; use sudo, or start it with `vramprof run`")
	} else if status.VmSize == 0 {
		return nil, errors.New("it has ended, or its main thread has, or it is a thread of the kernel")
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
	_ = raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
}

// Close lets go of the process.
func (r *Running) Close() { r.pidfd.Close() }
