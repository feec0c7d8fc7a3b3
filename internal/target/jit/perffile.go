package jit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/procstatus"
	"github.com/vramprof/vramprof/internal/base/safepath"
)

// perfLocation is where a process would write its perf map. It stays valid after
// the process has gone.
type perfLocation struct {
	folder *os.File
	name   string
	owners []string
}

// findPerfLocation looks in the process's own /tmp, under the PID that it knows
// itself by.
func findPerfLocation(pid uint32) (*perfLocation, error) {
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
	return &perfLocation{folder, "perf-" + ownPID + ".map", status.Words("Uid")}, nil
}

// open checks the file before it opens it, since anyone can put a file in /tmp.
func (p *perfLocation) open() (*os.File, error) {
	fd, err := unix.Openat(int(p.folder.Fd()), p.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	handle := os.NewFile(uintptr(fd), p.name)
	defer handle.Close()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || !slices.Contains(p.owners, strconv.Itoa(int(stat.Uid))) {
		return nil, errors.New("the perf map does not belong to the process's user")
	}
	return safepath.Reopen(handle)
}
