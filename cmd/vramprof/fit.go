package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/analysis/fit"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/summary"
)

const fitExample = "vramprof fit 4=out4 8=out8"

var fitFormats = map[string]func(io.Writer, *fit.Prediction) error{"text": summary.WriteFit, "json": jsonreport.WriteFit}

func fitCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "fit [flags] BATCH=DIR BATCH=DIR...",
		Short: "Predict the largest batch that fits, from runs at two batch sizes",
		Long: `Predict the largest batch that fits a card. Record a few steps of one program at two
or more batch sizes, and name each recording after its batch size. The answer is a
range: the low end fits, and anything above the high end does not.`,
		Example: "  " + fitExample + "\n  vramprof fit --capacity 80G --format json 4=out4 8=out8",
		RunE: func(cmd *cobra.Command, arguments []string) error {
			write, err := choose("format", format, "text or json", fitFormats)
			if err != nil {
				return err
			}
			capacity, err := sizeFlag(cmd, "capacity")
			if err != nil {
				return err
			} else if capacity == nil {
				capacity = new(int64)
			} else if *capacity == 0 {
				return errors.New("--capacity is 0; give the size of the card, such as 24G")
			}
			runs, err := openRuns(arguments)
			if err != nil {
				return err
			}
			prediction, err := fit.Predict(runs, *capacity)
			if err != nil {
				return fmt.Errorf("cannot tell what fits: %s", text.Printable(err.Error()))
			}
			return write(&stdout, prediction)
		},
	}
	cmd.Flags().String("capacity", "", "predict for an empty card of `SIZE`, such as 80G (default: the recorded card)")
	cmd.Flags().StringVar(&format, "format", "text", "text or json")
	return cmd
}

// openRuns checks all arguments before it reads a recording.
func openRuns(arguments []string) ([]fit.Run, error) {
	runs, paths := make([]fit.Run, len(arguments)), make([]string, len(arguments))
	given := map[uint64]string{}
	for i, argument := range arguments {
		number, path, _ := strings.Cut(argument, "=")
		if path == "" {
			return nil, fmt.Errorf("%q is not of the form BATCH=DIR; write it as in `%s`", argument, fitExample)
		}
		batch, err := strconv.ParseUint(strings.TrimSpace(number), 10, 32)
		if err != nil || batch == 0 {
			return nil, fmt.Errorf("the batch size in %q must be a whole number from 1 to 4294967295, as in `%s`", argument, fitExample)
		}
		if earlier, isGiven := given[batch]; isGiven {
			return nil, fmt.Errorf("the batch size %d is given twice, in %q and %q; each run needs another batch size", batch, earlier, argument)
		}
		given[batch], runs[i], paths[i] = argument, fit.Run{Batch: int64(batch), Name: argument}, path
	}
	if len(runs) < 2 {
		return nil, fmt.Errorf("fit needs recordings of at least two batch sizes, as in `%s`", fitExample)
	}
	for i := range runs {
		var err error
		if runs[i].Report, err = report.OpenWhole(paths[i : i+1]); err != nil {
			return nil, err
		}
	}
	return runs, nil
}
