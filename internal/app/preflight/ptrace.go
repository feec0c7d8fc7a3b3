package preflight

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/app/launch"
	"github.com/vramprof/vramprof/internal/base/procstatus"
)

// CheckPtrace tries ptrace on a child, as the eBPF source will on the command.
// Yama, seccomp, a security module and another tracer can each refuse it.
func CheckPtrace() error {
	errno := launch.TryPtrace()
	if errno == 0 {
		return nil
	}
	if procstatus.Read(unix.Gettid()).Number("TracerPid") > 0 {
		return errors.New("eBPF needs ptrace, but a debugger or another vramprof already traces this one; use `--source shim`")
	}
	return fmt.Errorf("eBPF needs ptrace, which is refused: %w; check kernel.yama.ptrace_scope, seccomp, "+
		"and that no debugger or other vramprof follows this one, or use `--source shim`", errno)
}
