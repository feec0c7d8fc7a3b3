package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/summary"
)

var diffFormats = map[string]func(io.Writer, *query.Difference) error{
	"text": summary.WriteDiff,
	"json": jsonreport.WriteDiff,
}

func diffCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "diff [flags] BEFORE AFTER",
		Short:   "Compare two recordings' peaks, by category, layer and stack",
		Example: "  vramprof diff before after\n  vramprof diff --format json before after",
		RunE: func(_ *cobra.Command, paths []string) error {
			write, err := choose("format", reportFormat(format, standardOutput), "text or json", diffFormats)
			if err != nil {
				return err
			}
			if len(paths) != 2 {
				return errors.New("diff needs two recordings, as in `vramprof diff before after`")
			}
			before, err := query.Open(paths[:1])
			if err != nil {
				return err
			}
			after, err := query.Open(paths[1:])
			if err != nil {
				return err
			}
			return writeOutput(standardOutput, func(w io.Writer) error { return write(w, query.Compare(before, after)) })
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "text or json")
	return cmd
}
