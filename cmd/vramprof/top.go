package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/output/top"
)

func topCommand() *cobra.Command {
	var tokenFile string
	cmd := &cobra.Command{
		Use:   "top [flags] DIR|URL",
		Short: "Watch devices, processes and stacks in the terminal",
		Long: "Watch a recording while it is written, or a vramprof that was started with --listen.\n" +
			"Press ? to list the keys. Without a terminal, the tables are printed once.",
		Example: "  vramprof top out\n  vramprof top 6262\n  vramprof top --token-file token gpu-host:6262",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("top needs one folder or address, as in `vramprof top out` or `vramprof top 6262`")
			}
			return top.Run(cmd.Context(), args[0], tokenFile, os.Stdin, os.Stdout)
		},
	}
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "send the bearer token in `FILE` to the server")
	return cmd
}
