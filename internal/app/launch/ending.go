package launch

// #include "job.h"
import "C"

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Ending returns how the command ended, or nil if Wait has not found that out.
func (c *Child) Ending() *unix.WaitStatus { return c.ending }

// AskedToEnd reports whether vramprof has received SIGHUP, SIGINT, SIGQUIT or SIGTERM since Exec, even if the
// command had ended by then.
func AskedToEnd() bool { return bool(C.job_asked_to_end()) }

// Ending returns how the process ended, or nil if it is still running. Before Linux 6.15 it also returns nil if
// the parent has already collected the exit status.
func (r *Running) Ending() (status *unix.WaitStatus) {
	raw, _ := r.pidfd.SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		if !hasEnded(int(fd), 0) {
			return
		}
		// The second test shows that the PID had not been reused by another process.
		if status = zombieStatus(r.pid); status != nil && unix.PidfdSendSignal(int(fd), 0, nil, 0) == nil {
			return
		}
		status = nil
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		if unix.IoctlPidfdInfo(int(fd), &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0 {
			status = new(unix.WaitStatus(info.Exit_code))
		}
	})
	return status
}

// zombieStatus reads the field exit_code of proc_pid_stat(5), which procfs leaves out.
func zombieStatus(pid int) *unix.WaitStatus {
	const exitCode = 52 - 3 // the name, which is field 2, may hold spaces
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= exitCode {
		return nil
	}
	code, err := strconv.ParseUint(fields[exitCode], 10, 32)
	if err != nil {
		return nil
	}
	return new(unix.WaitStatus(code))
}
