package spool

import (
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/app/outdir"
)

// Serve is the writer's process. It finds the connection on its standard input.
func Serve([]string) error {
	conn, err := net.FileConn(os.Stdin)
	if err != nil {
		return errors.New("this command is only for vramprof's own use")
	}
	// A scheduler signals every process of a job, and the results are written after that.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGTSTP)
	_ = os.WriteFile("/proc/self/comm", []byte("vramprof-writer"), 0) // ps would show "exe"
	closeInherited()
	serve(conn, claimDir)
	return nil
}

// closeInherited closes the user's pipes and locks, which a writer that outlives vramprof must not hold.
// Folders stay open, because the output path may lead through one.
func closeInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		var stat unix.Stat_t
		if fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			unix.Close(fd)
		}
	}
}

// folder is an outdir.Dir. Flush and Close can block forever.
type folder interface {
	Put(name string, data []byte)
	PutDraft(data []byte)
	Begin()
	Flush(last bool, progress func()) error
	Close()
}

func claimDir(o Options) (folder, error) { return outdir.Claim(o.Path, o.Force, o.Owner) }

// received summarizes the requests so far, apart from the files.
type received struct {
	requests                    int
	last, close, isDisconnected bool
}

// serve returns after a Close request, or after it has written everything that arrived before a disconnect.
func serve(conn io.ReadWriteCloser, open func(Options) (folder, error)) {
	defer conn.Close()
	in, out := gob.NewDecoder(conn), gob.NewEncoder(conn)
	var first request
	if out.Encode(progress{}) != nil || in.Decode(&first) != nil || first.Claim == nil {
		return
	}
	dir, err := open(*first.Claim)
	last := progressOf(1, err)
	if sendErr := out.Encode(last); err != nil {
		return
	} else if sendErr != nil {
		dir.Close()
		return
	}

	var mu sync.Mutex
	arrived, changed := received{requests: 1}, make(chan struct{}, 1)
	go func() {
		for disconnected := false; !disconnected; {
			var r request
			switch disconnected = in.Decode(&r) != nil; {
			case disconnected:
			case r.IsDraft:
				dir.PutDraft(r.Data)
			case r.Name != "":
				dir.Put(r.Name, r.Data)
			case r.Begin:
				dir.Begin()
			}
			mu.Lock()
			arrived = received{arrived.requests + 1, arrived.last || r.Last, arrived.close || r.Close, disconnected}
			mu.Unlock()
			notify(changed)
		}
	}()
	for range changed {
		mu.Lock()
		now := arrived
		mu.Unlock()
		if now.close {
			dir.Close()
			last.Done = now.requests
		} else {
			// A disconnect means that vramprof was killed or gave up waiting, so the files are kept.
			last = progressOf(now.requests, dir.Flush(now.last || now.isDisconnected, func() { _ = out.Encode(last) }))
		}
		if _ = out.Encode(last); now.close || now.isDisconnected {
			return
		}
	}
}

func progressOf(done int, err error) progress {
	p := progress{Done: done}
	if err != nil {
		p.Error, p.Cause = err.Error(), err.Error()
	}
	if failure, ok := errors.AsType[*outdir.WriteError](err); ok {
		p.Cause = failure.WithoutPath()
	}
	return p
}
