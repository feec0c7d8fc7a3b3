package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/launch"
	"github.com/vramprof/vramprof/internal/outdir"
	"github.com/vramprof/vramprof/internal/recording"
	"github.com/vramprof/vramprof/internal/session"
)

// outputFlags are the same for run and attach.
type outputFlags struct {
	dir   string
	force bool
}

func (o *outputFlags) define(flags *pflag.FlagSet) {
	flags.StringVarP(&o.dir, "output", "o", "", "write to `DIR` (default vramprof-<command>-<pid>)")
	flags.BoolVar(&o.force, "force", false, "replace an earlier recording in DIR")
}

// subject is the process that a folder is for.
type subject struct {
	name string
	pid  int
	env  []string
}

// folder is where a run or an attach writes.
type folder struct{ *outdir.Dir }

// claim takes the folder, for a user if that is not nil.
func (o *outputFlags) claim(s subject, user *launch.User, _ func() bool) (folder, error) {
	var owner *outdir.Owner
	if user != nil {
		owner = &outdir.Owner{UID: user.UID, GID: user.GID}
	}
	dir, err := outdir.Claim(cmp.Or(o.dir, fmt.Sprintf("vramprof-%s-%d", s.name, s.pid)), o.force, owner)
	return folder{dir}, err
}

func (f folder) output() session.Output { return session.Output{Dir: f.Path, Write: f.Write} }

// finish writes the last files and prints the summary. ending is nil if it is not known.
func (f folder) finish(tracer session.Tracer, ending *unix.WaitStatus) error {
	text, err := tracer.Finish(exitOf(ending))
	fmt.Fprint(os.Stderr, text)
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
