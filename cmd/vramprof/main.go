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
	"github.com/vramprof/vramprof/internal/app/elevate"
	"github.com/vramprof/vramprof/internal/app/launch"
	"github.com/vramprof/vramprof/internal/app/preflight"
	"github.com/vramprof/vramprof/internal/app/spool"
)

// statusOwnFailure is an exit status that profiled commands rarely use themselves.
const statusOwnFailure = 125

// exitStatus is an error that only sets the exit status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// buildCommands are used only while building vramprof. A build tag adds them.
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
		fitCommand(), topCommand(), doctorCommand(), versionCommand())
	root.AddCommand(hiddenCommand(elevate.Subcommand, elevate.Serve), hiddenCommand(spool.Subcommand, spool.Serve))
	root.AddCommand(buildCommands...)
	cmd, err := root.ExecuteC()
	status := statusOf(cmd, cmp.Or(stdout.finish(), err))
	if wasInterrupted(cmd) {
		launch.ExitInterrupted()
	}
	launch.Exit(status)
}

// hiddenCommand is a subcommand that only vramprof itself runs.
func hiddenCommand(name string, run func(args []string) error) *cobra.Command {
	return &cobra.Command{Use: name, Hidden: true, RunE: func(_ *cobra.Command, args []string) error { return run(args) }}
}

func checkStart(cmd *cobra.Command, _ []string) error {
	if err := refuseDashesAsValue(cmd, os.Args); err != nil {
		return err
	}
	if slices.Contains([]string{"report", "check", "export", "diff"}, cmd.Name()) {
		collectSooner()
	}
	if slices.Contains([]string{"run", "attach", "agent"}, cmd.Name()) {
		return preflight.CheckProc()
	}
	return nil
}

// failureStatus is the exit status after an error, for the subcommands that do not run a user's command.
var failureStatus = map[string]int{"attach": 1, "agent": 1, "report": 1, "export": 1, "diff": 1, "fit": 1, "top": 1, "check": int(report.CannotTell)}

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

// say writes to standard error, because standard output belongs to the profiled command.
func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "vramprof: "+format+"\n", args...)
}
