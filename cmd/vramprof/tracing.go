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

const losslessHelp = "make the program wait when the eBPF ring is full, instead of losing events"

func describe(tracer session.Describer) {
	say("%s", tracer.Describe())
	for _, limit := range tracer.Limits() {
		say("warning: %s", limit)
	}
}

// needsEBPF rewords an error whose fix, the shim, is only for run.
func needsEBPF(what string, err error) error {
	if errors.Is(err, bpf.ErrPrivileges) {
		return fmt.Errorf("%s needs root, or CAP_BPF and CAP_PERFMON; use sudo, or start the program with `vramprof run`", what)
	}
	return err
}

// interrupts keeps a SIGINT that came after untilSignal.
var interrupts = make(chan os.Signal, 1)

// cutShort reports whether Ctrl-C interrupted an attach that would have ended by
// itself. Without --duration, Ctrl-C is the normal way to end one.
func cutShort(cmd *cobra.Command) bool {
	duration := cmd.Flags().Lookup("duration")
	return len(interrupts) > 0 && duration != nil && duration.Value.String() != ""
}

// untilSignal ends when the user or the system asks us to.
func untilSignal() (context.Context, context.CancelFunc) {
	outliveStderr()
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	signal.Notify(interrupts, syscall.SIGINT)
	return signal.NotifyContext(context.Background(), signals...)
}

// outliveStderr keeps a closed standard error from ending us before the profile is written.
func outliveStderr() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
