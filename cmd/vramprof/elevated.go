package main

import (
	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/app/elevate"
)

func tracerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    elevate.Subcommand,
		Hidden: true,
		RunE:   func(_ *cobra.Command, args []string) error { return elevate.Serve(args) },
	}
}
