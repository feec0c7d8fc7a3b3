package main

import (
	"bytes"
	"errors"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/report"
	"github.com/vramprof/vramprof/internal/snapshot"
	"github.com/vramprof/vramprof/internal/summary"
)

var (
	frameChoices   = map[string]bool{"default": false, "all": true}
	layerChoices   = map[string]snapshot.Layer{"default": snapshot.Used, "driver": snapshot.Driver}
	profileChoices = map[string]func(*snapshot.Sample) bool{
		"heap": (*snapshot.Sample).OnDevice, "pinned": (*snapshot.Sample).IsPinned, "objects": (*snapshot.Sample).IsObject,
	}
)

func exportCommand() *cobra.Command {
	var s report.Selection
	var frames, layer, part, output string
	cmd := &cobra.Command{
		Use:     "export [flags] -o FILE DIR...",
		Short:   "Write any moment of recordings, or the growth between two, as pprof",
		Example: "  vramprof export --at peak -o peak.pb.gz rank0 rank1\n  vramprof export --since 1m --at 10m -o growth.pb.gz out",
		RunE: func(_ *cobra.Command, paths []string) error {
			var errs [4]error
			s.At, part = word(s.At), word(part)
			s.AllFrames, errs[0] = choose("frames", frames, "default or all", frameChoices)
			s.Layer, errs[1] = choose("layer", layer, "default or driver", layerChoices)
			s.Part, errs[2] = choose("profile", part, "heap, pinned or objects", profileChoices)
			if output == "" {
				errs[3] = errors.New("export needs -o FILE, or -o - for standard output")
			} else if s.At == "peak" && part != "heap" {
				errs[3] = errors.New("a peak is one of device memory; for --profile " + part + ", give --at a time")
			}
			if err := errors.Join(errs[:]...); err != nil {
				return err
			}
			return export(paths, s, output)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.At, "at", "end", "the `MOMENT`: end, peak, oom, or a time since the start such as 90s")
	flags.StringVar(&s.Since, "since", "", "subtract what was held at this `TIME`")
	flags.StringVar(&frames, "frames", "default", "default, or all to keep the insides of CUDA, interpreters and allocators")
	flags.StringVar(&layer, "layer", "default", "default, or driver to charge each arena to the stack that made it")
	flags.StringVar(&part, "profile", "heap", "heap, pinned or objects")
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`")
	return cmd
}

func export(paths []string, s report.Selection, output string) error {
	r, err := report.Open(paths)
	if err != nil {
		return err
	}
	p, err := r.Export(s)
	if err != nil {
		return err
	}
	for _, warning := range r.Warnings() {
		say("%s", summary.Printable(warning))
	}
	var data bytes.Buffer
	write := p.Write
	if extension(output) == ".pb" {
		write = p.WriteUncompressed
	} else if format := formatOfName(output); format != "" && format != "pprof" {
		say("warning: %s gets a pprof profile, the only format of export; `vramprof report` writes text, JSON and HTML", output)
	}
	if err := write(&data); err != nil {
		return err
	}
	return writeOutput(output, data.Bytes())
}
