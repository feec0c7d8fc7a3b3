package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/app/launch"
	"github.com/vramprof/vramprof/internal/app/outdir"
	"github.com/vramprof/vramprof/internal/app/session"
	"github.com/vramprof/vramprof/internal/app/spool"
	"github.com/vramprof/vramprof/internal/output/summary"
)

// outputFlags are the same for run and attach.
type outputFlags struct {
	dir   string
	force bool
}

func (o *outputFlags) define(flags *pflag.FlagSet) {
	flags.StringVarP(&o.dir, "output", "o", "", "write to `DIR`, in which "+outdir.Placeholders+" (default vramprof-<command>-<pid>)")
	flags.BoolVar(&o.force, "force", false, "replace an earlier recording in DIR")
}

// subject is the profiled process, after which the output folder is named.
type subject struct {
	name string
	pid  int
	env  []string
}

// folder is where a run or an attach writes.
type folder struct {
	*spool.Spool
	absolute string
}

// claim creates and locks the output folder. If user is not nil, that user owns it. Once signalled returns
// true, vramprof stops waiting for a file system that does not respond.
func (o *outputFlags) claim(s subject, user *launch.User, signalled func() bool) (f folder, err error) {
	options := spool.Options{Path: fmt.Sprintf("vramprof-%s-%d", s.name, s.pid), Force: o.force, GiveUp: signalled, Say: say}
	options.InProcess = launch.HasFewTasks()
	if user != nil {
		options.Owner = &outdir.Owner{UID: user.UID, GID: user.GID}
	}
	if o.dir != "" {
		if options.Path, err = outdir.Expand(o.dir, s.pid, s.env); err != nil {
			return f, err
		}
	}
	f.absolute = outdir.Absolute(options.Path)
	f.Spool, err = spool.Claim(options)
	return f, err
}

// Folder implements session.Output.
func (f folder) Folder() string { return f.absolute }

// finish writes the last files and prints the summary. ending is nil if it is not known.
func (f folder) finish(tracer session.Tracer, ending *unix.WaitStatus, quiet bool) error {
	result, err := tracer.Finish(exitOf(ending))
	if quiet {
		return errors.Join(err, f.Flush())
	}
	fmt.Fprint(os.Stderr, result.Summary)
	if err = errors.Join(err, f.Flush()); err == nil {
		fmt.Fprint(os.Stderr, summary.Commands(outdir.Reachable(f.Path, f.absolute), outdir.Page, result.Profile))
	}
	return err
}

func exitOf(status *unix.WaitStatus) *recording.Exit {
	switch {
	case status == nil:
		return nil
	case status.Signaled():
		return &recording.Exit{Status: 128 + int(status.Signal()), Signal: int(status.Signal()), CoreDumped: status.CoreDump()}
	default:
		return &recording.Exit{Status: status.ExitStatus()}
	}
}
