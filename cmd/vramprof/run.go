package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/app/control"
	"github.com/vramprof/vramprof/internal/app/elevate"
	"github.com/vramprof/vramprof/internal/app/launch"
	"github.com/vramprof/vramprof/internal/app/session"
	"github.com/vramprof/vramprof/internal/base/environ"
	"github.com/vramprof/vramprof/internal/target/jit"
)

type runOptions struct {
	session.Options
	outputFlags
	listen                 listenFlags
	sudo, noHolders, quiet bool
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Profile a command and its descendants",
		Long: `Run a command, and write a pprof heap profile of the GPU memory that it and its
descendants allocate. The exit status is the command's, or 125 if vramprof fails.

vramprof captures CUDA calls with eBPF if it has the privileges. Otherwise it uses
the shim, a small library that it loads into the command and that needs none.`,
		Example: "  vramprof run -o out -- ./app\n  go tool pprof -top out/heap.pb.gz",
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("run needs a command, as in `vramprof run -- ./app`")
			}
			return o.run(args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	o.define(flags)
	o.listen.define(flags, "")
	flags.StringVar(&o.Source, "source", session.Auto, "how to capture CUDA calls: auto, ebpf or shim")
	flags.BoolVar(&o.Lossless, "lossless", false, losslessHelp)
	flags.BoolVar(&o.noHolders, "no-holders", false, noHoldersHelp)
	flags.BoolVar(&o.Host, "host", false, "also sample host memory by stack, into host.pb.gz; this uses the shim")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "do not print the name of the source, or the summary at the end")
	flags.BoolVar(&o.sudo, "sudo", false, "run the eBPF tracer through sudo; the command keeps your user and environment")
	return cmd
}

func (o *runOptions) run(args []string) error {
	catchSIGPIPE()
	command, err := launch.Find(args)
	if err != nil {
		return err
	}
	o.Command, o.Source = args, keyword(o.Source)
	o.Holders, o.Hurried, o.TakesRequests = !o.noHolders, launch.AskedToEnd, true
	if o.Listen, err = o.listen.options(); err != nil {
		return err
	}
	user := launch.SudoUser()
	if o.User = os.Geteuid(); user != nil {
		o.User = user.UID
	}
	tracer, err := o.openTracer()
	if err != nil {
		return err
	}
	defer tracer.Close()

	description := tracer.Describe()
	env := environ.Set(jit.Environment(user.Environment(os.Environ())), control.Variable, description.Socket)
	child, err := command.Fork(tracer.Environment(env), user)
	if err != nil {
		return err
	}
	dir, err := o.claim(subject{filepath.Base(command.Path), child.PID, os.Environ()}, user, launch.AskedToEnd)
	if err == nil {
		defer dir.Close()
		err = tracer.Follow(child.PID, command.Path, dir)
	}
	if err != nil {
		child.Abandon()
		return err
	}
	if user != nil {
		say("warning: sudo has dropped variables such as PATH and CUDA_VISIBLE_DEVICES; "+
			"the command runs as user %d without them. `vramprof run --sudo` keeps them", user.UID)
	}
	describe(description, o.quiet)
	if warning := launch.TaskLimitWarning(); warning != "" {
		say("warning: %s", warning)
	}
	if err := child.Exec(); err != nil {
		return err
	}
	dir.Begin()

	status, waitErr := child.Wait()
	if err := errors.Join(waitErr, dir.finish(tracer, child.Ending(), o.quiet)); err != nil {
		return fmt.Errorf("%w (the command's exit status was %d)", err, status)
	}
	return exitStatus(status)
}

func (o *runOptions) openTracer() (session.Tracer, error) {
	if o.Host && (o.sudo || o.Source == session.EBPF) {
		return nil, errors.New("--host needs the shim, because eBPF would have to stop at every malloc; leave out --source ebpf and --sudo")
	}
	if o.Host && o.Source == session.Auto {
		o.Source = session.Shim
	}
	if o.sudo && o.Source == session.Shim {
		return nil, errors.New("the shim needs no privileges; use either --sudo or --source shim")
	}
	if o.sudo && o.Source == session.Auto {
		o.Source = session.EBPF
	}
	if o.sudo && os.Geteuid() != 0 {
		return elevate.Open(o.Options)
	}
	return session.Open(o.Options)
}
