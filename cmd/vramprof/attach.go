package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/app/launch"
	"github.com/vramprof/vramprof/internal/app/session"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/capture/source"
)

type attachOptions struct {
	outputFlags
	listen              listenFlags
	duration            string
	lossless, noHolders bool
}

func attachCommand() *cobra.Command {
	var o attachOptions
	cmd := &cobra.Command{
		Use:   "attach [flags] PID",
		Short: "Profile a running process and its descendants",
		Long: `Profile a running process until it ends, the duration is over, or you press Ctrl-C.
The process keeps running afterwards. This command uses eBPF, so it needs root.`,
		Example: "  sudo vramprof attach --duration 10m -o out 4211\n  vramprof report out",
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("attach needs one PID, as in `vramprof attach 4211`; nvidia-smi lists them")
			}
			pid, err := strconv.ParseInt(args[0], 10, 32)
			if err != nil || pid <= 0 {
				return fmt.Errorf("%q is not a PID; pgrep finds one by name", args[0])
			}
			return o.run(int(pid))
		},
	}
	flags := cmd.Flags()
	o.define(flags)
	o.listen.define(flags, "")
	flags.StringVar(&o.duration, "duration", "", "detach after `TIME`, such as 90s or 10m")
	flags.BoolVar(&o.lossless, "lossless", false, losslessHelp)
	flags.BoolVar(&o.noHolders, "no-holders", false, noHoldersHelp)
	return cmd
}

func (o *attachOptions) run(pid int) (err error) {
	var duration time.Duration
	if o.duration != "" {
		if duration, err = quantity.ParseTime(o.duration); err != nil {
			return fmt.Errorf("--duration: %w", err)
		} else if duration == 0 {
			return errors.New("--duration is 0; leave it out to stay attached until Ctrl-C")
		}
	}
	options := session.Options{Source: session.EBPF, Command: source.CommandLine(uint32(pid))}
	options.Lossless, options.Holders = o.lossless, !o.noHolders
	if options.Listen, err = o.listen.options(); err != nil {
		return err
	}
	target, err := launch.FindRunning(pid)
	if err != nil {
		return fmt.Errorf("cannot attach to %d: %w", pid, err)
	}
	defer target.Close()
	ctx, stop := untilSignal()
	defer stop()
	tracer, err := session.Open(options)
	if err != nil {
		return needsEBPF("attach", err)
	}
	name := source.ProcessName(uint32(pid))
	env := source.InitialEnvironment(uint32(pid))
	signalled := func() bool { return ctx.Err() != nil }
	dir, err := o.claim(subject{strings.ReplaceAll(text.Printable(name), "/", "_"), pid, env}, launch.SudoUser(), signalled)
	if err != nil {
		tracer.Close()
		return err
	}
	defer dir.Close()
	defer tracer.Close()
	if err := tracer.Attach(pid, dir); err != nil {
		return err
	}
	dir.Begin()
	describe(tracer.Describe(), false)
	say("attached to %s %d; Ctrl-C detaches", text.Printable(name), pid)
	attached := ctx
	if duration > 0 {
		var cancel context.CancelFunc
		attached, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	target.Wait(attached)
	return dir.finish(tracer, target.Ending(), false)
}
