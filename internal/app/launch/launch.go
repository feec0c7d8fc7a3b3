// Package launch starts the user's command as a shell would, but in two steps, so that tracing can be set up
// between fork and exec. It also keeps the command's signals, limits and exit status independent of the
// profiler. That needs C code which runs before Go's runtime; begin reading at start.c.
package launch

// #include "job.h"
// #include "resources.h"
// #include "child.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Child is a process that has been forked to run a command.
type Child struct {
	PID       int
	command   *Command
	socket    *os.File
	stopRelay func()
	ending    *unix.WaitStatus
}

// Fork creates the process, which waits until Exec is called. With a nil user it runs as our own user.
func (c *Command) Fork(env []string, user *User) (*Child, error) {
	if err := reserveResources(); err != nil {
		return nil, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", c.Args[0], err)
	}
	defer unix.Close(ends[1])
	socket := os.NewFile(uintptr(ends[0]), "child")

	// A thread that uses ptrace waits for all of its children, so the command's parent must be another thread.
	runtime.LockOSThread()
	var pins runtime.Pinner
	defer pins.Unpin()
	spawn := C.struct_spawn{
		path: cString(&pins, c.Path), argv: cStrings(&pins, c.Args), envp: cStrings(&pins, env),
		parent_end: C.int(ends[0]), child_end: C.int(ends[1]),
	}
	if isText(c.Path) {
		spawn.shell_argv = cStrings(&pins, append([]string{"/bin/sh", c.Path}, c.Args[1:]...))
	}
	if user != nil {
		spawn.change_user, spawn.uid, spawn.gid = 1, C.uid_t(user.UID), C.gid_t(user.GID)
		pins.Pin(&user.Groups[0])
		spawn.groups, spawn.group_count = (*C.gid_t)(&user.Groups[0]), C.size_t(len(user.Groups))
	}
	pid, err := C.fork_waiting_child(&spawn)
	if pid < 0 {
		socket.Close()
		return nil, fmt.Errorf("cannot start %s: %w", c.Args[0], err)
	}
	return &Child{PID: int(pid), command: c, socket: socket, stopRelay: func() {}}, nil
}

func cString(pins *runtime.Pinner, s string) *C.char {
	bytes := append([]byte(s), 0)
	pins.Pin(&bytes[0])
	return (*C.char)(unsafe.Pointer(&bytes[0]))
}

func cStrings(pins *runtime.Pinner, list []string) **C.char {
	pointers := make([]*C.char, len(list)+1)
	for i, s := range list {
		pointers[i] = cString(pins, s)
	}
	pins.Pin(&pointers[0])
	return &pointers[0]
}

// Abandon ends a child that has not been told to exec.
func (c *Child) Abandon() {
	_ = unix.Kill(c.PID, unix.SIGKILL)
	c.socket.Close()
	_, _ = c.Wait()
}

// Exec runs the command. After this, signals sent to vramprof are passed on to the command. The error is a
// *StartError if the command could not be executed.
func (c *Child) Exec() error {
	defer c.socket.Close()
	delaySuspend()
	// From here on, the command may use up a soft limit without stopping us.
	C.raise_soft_limit(unix.RLIMIT_NPROC)
	C.job_start(C.pid_t(c.PID))
	c.stopRelay = startRelay()
	if _, err := c.socket.Write([]byte{1}); err != nil {
		return nil // it was killed, as Wait will tell
	}
	var errno [4]byte
	if _, err := io.ReadFull(c.socket, errno[:]); err != nil {
		return nil // exec closed its end
	}
	_, _ = c.Wait()
	return c.command.execError(syscall.Errno(binary.NativeEndian.Uint32(errno[:])))
}

// Wait returns the command's exit status as a shell gives it.
func (c *Child) Wait() (int, error) {
	// waitid would also consume the ptrace stops that another of our threads is waiting for. So call it only
	// after the process has ended.
	if pidfd, err := unix.PidfdOpen(c.PID, 0); err == nil {
		hasEnded(pidfd, -1)
		unix.Close(pidfd)
	}
	reaped, err := C.job_reap(C.pid_t(c.PID))
	c.stopRelay()
	if reaped < 0 {
		return 0, fmt.Errorf("cannot wait for %s: %w", c.command.Args[0], err)
	}
	c.ending = new(unix.WaitStatus(reaped))
	return int(C.shell_status(reaped)), nil
}

// hasEnded waits for a process to end. The timeout is in milliseconds, or -1 for none.
func hasEnded(pidfd, timeout int) bool {
	for {
		if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, timeout); !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

// TryPtrace returns the error that ptrace gives for a new child, or 0.
func TryPtrace() syscall.Errno { return syscall.Errno(C.try_ptrace()) }

// StdoutWasClosed reports whether standard output is the /dev/null that Go opens in place of a closed one.
func StdoutWasClosed() bool { return bool(C.was_closed(1)) }
