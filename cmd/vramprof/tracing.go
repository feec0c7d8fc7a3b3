package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/bpf"
	"github.com/vramprof/vramprof/internal/app/session"
)

// This file has what run, attach and agent share.

const losslessHelp = "make the program wait when the eBPF ring buffer is full, instead of losing events"

const noHoldersHelp = "do not read the Python heap, so that no names of variables are recorded"

func describe(d session.Description, quiet bool) {
	// The URL comes last, so that it can be clicked.
	if d.URL != "" {
		d.Source += "; serving " + d.URL
	}
	if !quiet || d.URL != "" {
		say("%s", d.Source)
	}
	for _, limit := range d.Limits {
		say("warning: %s", limit)
	}
}

// needsEBPF replaces an error that recommends the shim, because only run can use the shim.
func needsEBPF(what string, err error) error {
	if errors.Is(err, bpf.ErrPrivileges) {
		return fmt.Errorf("%s needs root, or CAP_BPF and CAP_PERFMON; use sudo, or start the program with `vramprof run`", what)
	}
	return err
}

// interrupts stores a SIGINT that arrived after untilSignal was called.
var interrupts = make(chan os.Signal, 1)

// wasInterrupted reports whether Ctrl-C ended an attach before its --duration was over. Without --duration,
// Ctrl-C is the normal way to end an attach.
func wasInterrupted(cmd *cobra.Command) bool {
	duration := cmd.Flags().Lookup("duration")
	return len(interrupts) > 0 && duration != nil && duration.Value.String() != ""
}

// untilSignal returns a context that is cancelled when a signal asks vramprof to end.
func untilSignal() (context.Context, context.CancelFunc) {
	catchSIGPIPE()
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	signal.Notify(interrupts, syscall.SIGINT)
	return signal.NotifyContext(context.Background(), signals...)
}

// catchSIGPIPE prevents a closed standard error from killing vramprof before the profile is written.
func catchSIGPIPE() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
