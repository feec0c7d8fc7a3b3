package launch

// #include "child.h"
import "C"

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// delaySuspend makes Ctrl-Z stop vramprof a moment after the command, so that no thread of the command is left
// waiting for a reply from us.
func delaySuspend() {
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, unix.SIGTSTP, unix.SIGCONT)
	go followStops(signals, func() { C.suspend_self() })
}

// followStops applies the kernel's rules to the delayed stop: a second SIGTSTP is merged with it, and SIGCONT
// cancels it. Otherwise vramprof could stop while the command runs.
func followStops(signals <-chan os.Signal, suspend func()) {
	var due <-chan time.Time
	for {
		select {
		case number, open := <-signals:
			if !open {
				return
			}
			if number == unix.SIGCONT {
				due = nil
			} else if due == nil {
				due = time.After(50 * time.Millisecond)
			}
		case <-due:
			suspend()
			due = nil
		}
	}
}
