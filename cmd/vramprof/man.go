//go:build man

package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// The build tag keeps a Markdown renderer out of the installed binary.
func init() {
	buildCommands = append(buildCommands, &cobra.Command{
		Use:    "man DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return writeManPages(cmd.Root(), args[0]) },
	})
}

const manDescription = `vramprof shows which call stacks hold a CUDA program's GPU memory: now, at the peak, and at
the out-of-memory error. It says whether anything leaks, and writes pprof heap profiles.

The full manual is installed in share/doc/vramprof, under the same prefix as this page.`

func writeManPages(root *cobra.Command, dir string) error {
	root.Long = manDescription
	root.DisableAutoGenTag = true
	for _, cmd := range root.Commands() {
		// Its help is not Markdown, and the scripts that it writes are installed already.
		cmd.Hidden = cmd.Hidden || cmd.Name() == "completion"
		if cmd.Name() == "run" {
			root.Example = cmd.Example
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			// The renderer would drop a word such as <pid> as HTML.
			flag.Usage = strings.ReplaceAll(flag.Usage, "<", `\<`)
		})
	}
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "vramprof " + version, Manual: "vramprof manual"}, dir)
}
