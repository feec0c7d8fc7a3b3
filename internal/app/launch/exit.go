package launch

// #include "job.h"
// #include "relay.h"
import "C"

import (
	"os"

	"golang.org/x/sys/unix"
)

// Exit ends vramprof. If the command died of SIGINT, or the user pressed Ctrl-C
// after its end, it does so as ExitInterrupted does.
func Exit(status int) {
	if C.is_interrupt(C.job_ending()) || C.relay_interrupted_late() {
		ExitInterrupted()
	}
	C.job_finish(C.int(status))
	os.Exit(status)
}

// ExitInterrupted ends vramprof by SIGINT. A shell goes on with its loop or
// script after Ctrl-C unless its child died in this way.
func ExitInterrupted() {
	const status = 128 + int(unix.SIGINT)
	C.job_finish(C.int(status))
	C.die_of_interrupt()
	os.Exit(status)
}
