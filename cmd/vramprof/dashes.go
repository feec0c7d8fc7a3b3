package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseDashesAsValue catches a flag whose value was left out, as in `run -o -- true`
// when a variable is empty. The parser would take the -- for that value.
func refuseDashesAsValue(cmd *cobra.Command, words []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if !slices.Contains(values, "--") {
			return
		}
		for i := 1; i < len(words) && err == nil; i++ {
			if name := words[i-1]; words[i] == "--" && (name == "--"+flag.Name || name == "-"+flag.Shorthand) {
				err = fmt.Errorf("%s needs a value before the --; see `%s --help`", name, cmd.CommandPath())
			}
		}
	})
	return err
}
