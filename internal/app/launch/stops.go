package launch

// #include "child.h"
import "C"

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// suspendLate lets Ctrl-Z stop the command a moment before us, so that none of
// its threads is left waiting for an answer.
func suspendLate() {
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, unix.SIGTSTP, unix.SIGCONT)
	go followStops(signals, func() { C.suspend_self() })
}

// followStops keeps the kernel's rules for a stop that has yet to happen: a second
// one joins it, and SIGCONT cancels it. Otherwise we would stop while the command runs.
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
