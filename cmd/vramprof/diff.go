package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/report"
)

func diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Compare two recordings' peaks, by stack",
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) != 2 {
				return errors.New("diff needs two recordings, as in `vramprof diff before after`")
			}
			before, err := report.Open(paths[:1])
			if err != nil {
				return err
			}
			after, err := report.Open(paths[1:])
			if err != nil {
				return err
			}
			report.Diff(&stdout, before, after)
			return nil
		},
	}
}
