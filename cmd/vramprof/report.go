package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/safepath"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/summary"
)

var formats = map[string]func(io.Writer, *report.Report) error{
	"text": summary.Write,
	"json": jsonreport.Write,
	"html": page.Write,
}

func reportCommand() *cobra.Command {
	var format, output string
	var allFindings bool
	cmd := &cobra.Command{
		Use:     "report [flags] DIR...",
		Short:   "Print the findings, peaks and totals of recorded runs",
		Long:    "Explain one or more recordings. DIR is a folder that run wrote, the run.vram in it, or the parent of such folders.",
		Example: "  vramprof report out\n  vramprof report --format json rank0 rank1\n  vramprof report -o job.html rank0 rank1",
		RunE: func(_ *cobra.Command, paths []string) error {
			format = reportFormat(format, output)
			write, err := choose("format", format, "text, json or html", formats)
			if err != nil {
				return err
			}
			if allFindings {
				if keyword(format) != "json" {
					return errors.New("--all-findings is only for JSON; add --format json")
				}
				write = jsonreport.WriteAll
			}
			r, err := report.Open(paths)
			if err != nil {
				return err
			}
			return writeOutput(output, func(w io.Writer) error { return write(w, r) })
		},
	}
	cmd.Flags().StringVar(&format, "format", "", "text, json or html (default: as the name of FILE says, or else text)")
	cmd.Flags().BoolVar(&allFindings, "all-findings", false, "in JSON, list every finding, and do not sum the small ones if there are very many")
	cmd.Flags().StringVarP(&output, "output", "o", standardOutput, "write to `FILE`")
	return cmd
}

// reportFormat returns the format that was asked for, or else the one that the file's name promises.
func reportFormat(asked, output string) string {
	if asked != "" {
		// An ending such as txt names its format too.
		if format := formatOfName("." + keyword(asked)); formats[format] != nil {
			return format
		}
		return asked
	}
	format := formatOfName(output)
	if formats[format] != nil {
		return format
	}
	if format != "" {
		say("warning: %s gets plain text; report writes .txt, .json and .html, and `vramprof export` writes pprof profiles", output)
	}
	return "text"
}

const standardOutput = "-"

// writeOutput changes no file unless write succeeds.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == standardOutput {
		out := bufio.NewWriter(&stdout)
		if err := write(out); err != nil {
			return err
		}
		return out.Flush()
	}
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	if recording.Is(path) {
		return fmt.Errorf("%s is a recording, which would be lost; choose another name for -o", path)
	}
	return safepath.WriteFile(path, data.Bytes())
}
