package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/output/summary"
)

func checkCommand() *cobra.Command {
	var gate report.Gate
	var ignore, categories []string
	cmd := &cobra.Command{
		Use:   "check [flags] DIR...",
		Short: "Fail a CI job on a leak, an out-of-memory error, a high peak, or memory left at exit",
		Long: `Check recordings. With no condition, it checks --no-leaks. The exit status is 0 if
all checks pass, 1 if one fails, and 2 if vramprof cannot tell. A run that died of an
out-of-memory error is always pointed out, but only --no-oom fails because of that.`,
		Example: "  vramprof check --no-leaks --no-oom --max-peak 8G out",
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if gate.MaxPeak, err = sizeFlag(cmd, "max-peak"); err != nil {
				return err
			}
			if gate.MaxReserved, err = sizeFlag(cmd, "max-reserved"); err != nil {
				return err
			}
			for _, expression := range ignore {
				pattern, err := regexp.Compile(expression)
				if err != nil {
					return fmt.Errorf("--ignore: %w", err)
				}
				gate.Ignore = append(gate.Ignore, pattern)
			}
			for _, names := range categories {
				for name := range strings.SplitSeq(names, ",") {
					gate.IgnoreCategories = append(gate.IgnoreCategories, keyword(name))
				}
			}
			if err := gate.Validate(); err != nil {
				return err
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
	flags.BoolVar(&gate.NoOOM, "no-oom", false, "fail if an allocation ran out of memory, unless a retry succeeded")
	flags.BoolVar(&gate.NoUnfreed, "no-unfreed", false, "fail if any memory is still allocated at exit")
	flags.String("max-peak", "", "no device's used memory may exceed `SIZE`, such as 8G")
	flags.String("max-reserved", "", "no device's used and cached memory together may exceed `SIZE`")
	flags.StringArrayVar(&ignore, "ignore", nil, "leave out stacks with a function or file that matches `REGEXP`; may be repeated")
	flags.StringArrayVar(&categories, "ignore-category", nil, "leave out the category `NAME`: "+strings.Join(stacks.Categories, ", ")+"; may be repeated")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("ignore-category", cobra.FixedCompletions(stacks.Categories, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// sizeFlag returns nil if the flag was not given.
func sizeFlag(cmd *cobra.Command, name string) (*int64, error) {
	flag := cmd.Flags().Lookup(name)
	if !flag.Changed {
		return nil, nil
	}
	size, err := quantity.ParseSize(flag.Value.String())
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", name, err)
	}
	return &size, nil
}
