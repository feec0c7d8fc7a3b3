package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

var (
	frameChoices = map[string]bool{"default": false, "all": true}
	layerChoices = map[string]snapshot.Layer{"default": snapshot.Used, "driver": snapshot.Driver}
)

func exportCommand() *cobra.Command {
	var at, by, since, frames, layer, name, output string
	cmd := &cobra.Command{
		Use:   "export [flags] -o FILE DIR...",
		Short: "Write a pprof profile of one moment of a run, or of the growth between two moments",
		Example: "  vramprof export --at peak -o peak.pb.gz rank0 rank1\n  vramprof export --since 1m --at 10m -o growth.pb.gz out\n" +
			"  vramprof export --by module --at peak -o layers.pb.gz out",
		RunE: func(_ *cobra.Command, paths []string) error {
			var s query.Selection
			var errs [7]error
			s.AllFrames, errs[0] = choose("frames", frames, "default or all", frameChoices)
			s.Layer, errs[1] = choose("layer", layer, "default or driver", layerChoices)
			s.Space, errs[2] = choose("profile", name, "heap, pinned, host or objects", query.ExportedSpaces())
			s.By, errs[6] = choose("by", by, "stack, module or holder", query.ByNames)
			if s.At, errs[3] = query.ParseMoment(keyword(at)); errs[3] != nil {
				errs[3] = fmt.Errorf("--at takes end, peak, oom or a time: %w", errs[3])
			}
			if since != "" {
				from, err := quantity.ParseTime(since)
				if s.Since = &from; err != nil {
					errs[4] = fmt.Errorf("--since: %w", err)
				}
			}
			if output == "" {
				errs[5] = errors.New("export needs -o FILE, or -o - for standard output")
			}
			if err := errors.Join(errs[:]...); err != nil {
				return err
			}
			return export(paths, s, output)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&at, "at", "end", "the `MOMENT`: end, peak, oom, or a time since the start such as 90s")
	flags.StringVar(&by, "by", "stack", "what a sample's frames are: stack, module for the layer's path, or holder for the path that keeps it alive")
	flags.StringVar(&since, "since", "", "write the growth since this `TIME`, without cached memory")
	flags.StringVar(&frames, "frames", "default", "default, or all to also show the frames inside CUDA, interpreters and allocators")
	flags.StringVar(&layer, "layer", "default", "default, or driver to count each arena under the stack that allocated it")
	flags.StringVar(&name, "profile", "heap", "heap, pinned, host or objects")
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`")
	return cmd
}

func export(paths []string, s query.Selection, output string) error {
	r, err := query.Open(paths)
	if err != nil {
		return err
	}
	p, err := r.Export(s)
	if errors.Is(err, query.ErrNoOOM) {
		return fmt.Errorf("%w; try --at peak", err)
	} else if err != nil {
		return err
	}
	for _, warning := range r.Warnings().Serious() {
		say("%s", text.Printable(warning.String()))
	}
	if s.By == query.ByHolder {
		sayOfHolders(r, s.At)
	}
	if extension(output) == ".pb" {
		return writeOutput(output, p.WriteUncompressed)
	}
	if format := formatOfName(output); format != "" && format != "pprof" {
		say("warning: %s gets a pprof profile, the only format of export; `vramprof report` writes text, JSON and HTML", output)
	}
	return writeOutput(output, p.Write)
}

// sayOfHolders tells the user if the holders are missing, or are not those of the very moment.
func sayOfHolders(j *query.Job, at query.Moment) {
	if !j.HasFile(query.HoldersProfile) {
		say("warning: the recording has no holders; they need a Python program, and a run without --no-holders")
		return
	}
	for _, note := range j.HoldersAt(at).Notes {
		say("%s", note)
	}
}
