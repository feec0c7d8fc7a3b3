package preflight

import (
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/app/launch"
	"github.com/vramprof/vramprof/internal/base/procstatus"
	"github.com/vramprof/vramprof/internal/capture/source"
)

// CheckPtrace tries ptrace on a child, as the eBPF source will on the command.
// Yama, seccomp, a security module and another tracer can each refuse it.
func CheckPtrace() error {
	errno := launch.TryPtrace()
	if errno == 0 {
		return nil
	}
	if procstatus.Read(unix.Gettid()).Number("TracerPid") > 0 {
		return source.Obstacle{Message: "eBPF needs ptrace, but a debugger or another vramprof already traces this one", Fix: "use `--source shim`"}
	}
	return source.Obstacle{
		Message: "eBPF needs ptrace, which is refused: " + errno.Error(),
		Fix:     "check kernel.yama.ptrace_scope, seccomp, and that no debugger or other vramprof follows this one, or use `--source shim`",
	}
}
