package spool

import (
	"encoding/gob"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// link is a connection to a writer that has started.
type link struct {
	net.Conn
	in  *gob.Decoder
	pid int // 0 if the writer is in this process
}

func newLink(conn net.Conn, pid int) *link { return &link{conn, gob.NewDecoder(conn), pid} }

// start uses a goroutine if no process can be started. Unlike a process, that cannot outlive vramprof.
func start(inProcess bool) *link {
	if !inProcess {
		if l, err := startProcess(); err == nil {
			return l
		}
	}
	return startHere(claimDir)
}

func startHere(open func(Options) (folder, error)) *link {
	ours, theirs := net.Pipe()
	go serve(theirs, open)
	l, _ := awaitStart(ours, 0) // a pipe does not fail
	return l
}

func startProcess() (*link, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "writer"), os.NewFile(uintptr(ends[1]), "writer")
	defer ours.Close()
	// This path works even if our file has been replaced.
	writer := exec.Command("/proc/self/exe", Subcommand)
	writer.Args[0], writer.Stdin, writer.Env = "vramprof", theirs, append(os.Environ(), "GOMAXPROCS=1")
	writer.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	started := make(chan error)
	go func() {
		// A thread that uses ptrace waits for all of its children, so the writer's parent must be another
		// thread.
		runtime.LockOSThread()
		err := writer.Start()
		if started <- err; err == nil {
			_ = writer.Wait() // errors are reported through the connection
		}
	}()
	err = <-started
	if theirs.Close(); err != nil {
		return nil, err
	}
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	return awaitStart(conn, writer.Process.Pid)
}

func awaitStart(conn net.Conn, pid int) (*link, error) {
	l := newLink(conn, pid)
	if err := l.in.Decode(new(progress)); err != nil {
		conn.Close()
		return nil, err
	}
	return l, nil
}
