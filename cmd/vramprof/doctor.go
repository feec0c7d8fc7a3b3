package main

import (
	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/app/doctor"
)

func doctorCommand() *cobra.Command {
	var python string
	var withTrial bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check what works on this machine, and show how to fix what does not",
		Long: `Check everything that vramprof depends on. The exit status is 0 if "vramprof run"
can capture calls as this user, and 1 if it cannot or if a trial fails.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if !doctor.Examine(&stdout, python, withTrial) {
				return exitStatus(1)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&python, "python", "", "check the frameworks that are installed for this `INTERPRETER` (default python3)")
	cmd.Flags().BoolVar(&withTrial, "trial", false, "also run each framework on the GPU, and compare vramprof's count of bytes with the framework's")
	return cmd
}
