package jit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/procstatus"
)

var errUntrusted = errors.New("not a regular file of the process's user")

// perfPlace is where a process would write its perf map. It stays valid after
// the process has gone.
type perfPlace struct {
	folder *os.File
	name   string
	owners []string
}

// findPerfPlace looks in the process's own /tmp, under the PID that it knows
// itself by.
func findPerfPlace(pid uint32) (*perfPlace, error) {
	status := procstatus.Read(int(pid)) // if the process has ended, the open below fails
	ownPID := strconv.Itoa(int(pid))
	if ids := status.Words("NSpid"); len(ids) > 0 {
		ownPID = ids[len(ids)-1]
	}
	// A link would be followed from our root, and not from the process's.
	folder, err := os.OpenFile(fmt.Sprintf("/proc/%d/root/tmp", pid), unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	return &perfPlace{folder, "perf-" + ownPID + ".map", status.Words("Uid")}, nil
}

// open looks before it opens. Anyone can put a file in /tmp, and opening a
// device or a FIFO can block, or have effects.
func (p *perfPlace) open() (*os.File, error) {
	handle, err := unix.Openat(int(p.folder.Fd()), p.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil {
		return nil, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG || !slices.Contains(p.owners, strconv.Itoa(int(stat.Uid))) {
		return nil, errUntrusted
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", handle))
}
