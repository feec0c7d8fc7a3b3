package preflight

/*
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

// Returns ptrace's errno for a new child, or 0. One thread must do all of this.
static int try_ptrace(void) {
    int gate[2];
    if (pipe(gate) != 0)
        return 0;
    // Go's handlers must not run in the child.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pid_t pid = fork();
    if (pid == 0) {
        char byte;
        close(gate[1]);
        _exit(read(gate[0], &byte, 1) != 0);
    }
    int error = pid > 0 && ptrace(PTRACE_SEIZE, pid, NULL, NULL) != 0 ? errno : 0;
    close(gate[0]);
    close(gate[1]);
    if (pid > 0 && error == 0)
        kill(pid, SIGKILL); // a tracee that somebody stops would not see the gate close
    for (int status; pid > 0 && waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);)
        continue;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"syscall"
)

// CheckPtrace tries ptrace on a child, as the eBPF source will on the command.
// Yama, seccomp, a security module and another tracer can each refuse it.
func CheckPtrace() error {
	errno := syscall.Errno(C.try_ptrace())
	if errno == 0 {
		return nil
	}
	status, _ := os.ReadFile("/proc/thread-self/status")
	if regexp.MustCompile(`\nTracerPid:\s*[1-9]`).Match(status) {
		return errors.New("eBPF needs ptrace, but a debugger or another vramprof already traces this one; use `--source shim`")
	}
	return fmt.Errorf("eBPF needs ptrace, which is refused: %w; check kernel.yama.ptrace_scope, seccomp, "+
		"and that no debugger or other vramprof follows this one, or use `--source shim`", errno)
}
