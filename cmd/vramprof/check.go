package main

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/output/summary"
)

func checkCommand() *cobra.Command {
	var gate report.Gate
	var maxPeak string
	var ignore []string
	cmd := &cobra.Command{
		Use:   "check [flags] DIR...",
		Short: "Fail a CI job on a leak, on memory left at exit, or on a high peak",
		Long: `Check recordings. With no condition, it checks --no-leaks. The exit status is 0 if
all checks pass, 1 if one fails, and 2 if vramprof cannot tell.`,
		Example: "  vramprof check --no-leaks --max-peak 8G out",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if cmd.Flags().Changed("max-peak") {
				limit, err := quantity.ParseSize(maxPeak)
				if err != nil {
					return fmt.Errorf("--max-peak: %w", err)
				}
				gate.MaxPeak = &limit
			}
			for _, expression := range ignore {
				pattern, err := regexp.Compile(expression)
				if err != nil {
					return fmt.Errorf("--ignore: %w", err)
				}
				gate.Ignore = append(gate.Ignore, pattern)
			}
			if err := gate.Validate(); err != nil {
				return fmt.Errorf("--ignore %w", err)
			}
			r, err := report.Open(paths)
			if err != nil {
				return err
			}
			outcome, results := r.Check(gate)
			summary.WriteCheck(&stdout, r, results)
			return exitStatus(outcome)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&gate.NoLeaks, "no-leaks", false, "no GPU or pinned memory, and no CUDA objects, may keep growing")
	flags.BoolVar(&gate.NoUnfreed, "no-unfreed", false, "fail if any memory is still allocated at exit")
	flags.StringVar(&maxPeak, "max-peak", "", "no device's used memory may exceed `SIZE`, such as 8G")
	flags.StringArrayVar(&ignore, "ignore", nil, "leave out stacks with a function or file that matches `REGEXP`; may be repeated")
	return cmd
}
