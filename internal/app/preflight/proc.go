// Package preflight checks, before a command starts, for conditions under which vramprof cannot trace it.
package preflight

import (
	"errors"
	"os"
	"strconv"

	"github.com/vramprof/vramprof/internal/base/procstatus"
)

// CheckProc returns an error unless /proc belongs to our PID namespace. Otherwise both sources would read about
// the wrong processes.
func CheckProc() error {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		if _, err := os.Stat("/proc/version"); err != nil {
			return errors.New("/proc is not mounted, and vramprof reads about processes there; mount it with `mount -t proc proc /proc`")
		}
		return errForeignProc
	}
	// The PIDs can be equal by chance. NSpid has one for each namespace, starting with that of /proc.
	if self != strconv.Itoa(os.Getpid()) || len(procstatus.Read(os.Getpid()).Words("NSpid")) > 1 {
		return errForeignProc
	}
	return nil
}

var errForeignProc = errors.New("/proc belongs to another PID namespace, so vramprof cannot find processes in it; " +
	"mount a new one, as `unshare --mount-proc` does, or start vramprof outside the namespace")
