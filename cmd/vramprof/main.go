// Command vramprof shows which call stacks hold a CUDA program's GPU memory.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/bpf"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/app/launch"
	"github.com/vramprof/vramprof/internal/app/preflight"
)

// statusOwnFailure stays clear of the statuses that commands usually give.
const statusOwnFailure = 125

// exitStatus is an error that only sets the exit status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// buildCommands are steps of the build, which only a build tag brings in.
var buildCommands []*cobra.Command

func main() {
	launch.LimitHeap()
	bpf.LimitThreads(launch.SpareThreads())
	root := &cobra.Command{
		Use:           "vramprof",
		Short:         "Show which call stacks hold a CUDA program's GPU memory",
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE: checkStart,
	}
	cobra.EnableCaseInsensitive = true
	root.SetOut(&stdout)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), attachCommand(), agentCommand(), reportCommand(), exportCommand(), diffCommand(), checkCommand(),
		topCommand(), doctorCommand(), versionCommand(), tracerCommand(), writerCommand())
	root.AddCommand(buildCommands...)
	cmd, err := root.ExecuteC()
	status := statusOf(cmd, cmp.Or(stdout.finish(), err))
	if cutShort(cmd) {
		launch.ExitInterrupted()
	}
	launch.Exit(status)
}

func checkStart(cmd *cobra.Command, _ []string) error {
	if err := refuseDashesAsValue(cmd, os.Args); err != nil {
		return err
	}
	if slices.Contains([]string{"run", "attach", "agent"}, cmd.Name()) {
		return preflight.CheckProc()
	}
	return nil
}

// failureStatus is for the commands that wrap none.
var failureStatus = map[string]int{"attach": 1, "agent": 1, "report": 1, "export": 1, "diff": 1, "top": 1, "check": int(report.CannotTell)}

func statusOf(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	say("%v", launch.NameLimit(err))
	if failure, ok := errors.AsType[*launch.StartError](err); ok {
		return failure.Status
	}
	return cmp.Or(failureStatus[cmd.Name()], statusOwnFailure)
}

// say writes to standard error, since standard output is the command's.
func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "vramprof: "+format+"\n", args...)
}
