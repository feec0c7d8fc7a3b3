// Package descriptors keeps vramprof within its limit on open files, and tells who is at the other end of a socket.
package descriptors

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	fewest = 64
	// spare is more descriptors than vramprof briefly opens to serve one waiting thread.
	spare = 8
)

func limit() uint64 {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return limit.Cur
}

// CheckLimit rejects a limit that is so low that later errors would be misleading.
func CheckLimit() error {
	if n := limit(); n < fewest {
		return fmt.Errorf("%w: the limit is %d, and vramprof needs %d or more", unix.EMFILE, n, fewest)
	}
	return nil
}

// Share returns how many of the wanted descriptors one purpose may use, so that enough are left for tracing.
func Share(wanted int) int { return int(min(uint64(wanted), limit()/4)) }

// ErrTooFew says that vramprof has almost no descriptors left.
var ErrTooFew = errors.New("vramprof has too many open files; raise the limit with ulimit -n")

// CheckSpare returns nil or ErrTooFew.
func CheckSpare() error {
	// From Linux 6.2, the size of this folder is the number of open descriptors. Before that it is 0.
	var open unix.Stat_t
	if unix.Stat("/proc/self/fd", &open) == nil && open.Size > 0 && uint64(open.Size+spare) <= limit() {
		return nil
	}
	for range spare {
		copied, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return ErrTooFew
		}
		defer unix.Close(copied)
	}
	return nil
}
