package launch

// #include "job.h"
// #include "relay.h"
import "C"

import (
	"os"

	"golang.org/x/sys/unix"
)

// Exit ends vramprof. If SIGINT killed the command, or the user pressed Ctrl-C after the command ended, Exit
// calls ExitInterrupted.
func Exit(status int) {
	if C.is_interrupt(C.job_ending()) || C.relay_interrupted_late() {
		ExitInterrupted()
	}
	C.job_finish(C.int(status))
	os.Exit(status)
}

// ExitInterrupted kills vramprof with SIGINT. After Ctrl-C, a shell stops its loop or script only if its child
// died in this way.
func ExitInterrupted() {
	const status = 128 + int(unix.SIGINT)
	C.job_finish(C.int(status))
	C.die_of_interrupt()
	os.Exit(status)
}
