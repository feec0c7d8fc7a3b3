package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/output/summary"
)

func diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Compare two recordings' peaks, by stack",
		RunE: func(_ *cobra.Command, paths []string) error {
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
			summary.WriteDiff(&stdout, before, after)
			return nil
		},
	}
}
