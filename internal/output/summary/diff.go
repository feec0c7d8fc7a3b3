package summary

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

const maxChanges, maxLayerChanges = 30, 8

// WriteDiff writes how the peak of one job differs from another's.
func WriteDiff(out io.Writer, d *query.Difference) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, "Peak: %s before, %s after: %s (%s bytes)\n",
		quantity.Bytes(d.Before.Bytes), quantity.Bytes(d.After.Bytes), quantity.Signed(d.Bytes()), humanize.Comma(d.Bytes()))
	writeWrapped(w, commonSizeOfChange(d))
	// The category of all memory that the rules do not know would only repeat the first line.
	if c := d.Categories; len(c) > 1 || len(c) == 1 && (c[0].Category != stacks.Other || c[0].Change != d.Change) {
		writeChanges(w, "By category", c, len(c), func(c query.CategoryChange) { writeTotal(w, c.Category, c.Change) })
	}
	writeChanges(w, "By layer", d.Layers, maxLayerChanges, func(l query.LayerChange) {
		if l.Count > 1 {
			l.Path += " (" + quantity.Count(int64(l.Count), "layer") + ")"
		}
		writeTotal(w, l.Path, l.Change)
	})
	writeChanges(w, "By stack", d.Stacks, maxChanges, func(c query.StackChange) { writeStackChange(w, c) })
	if len(d.Stacks) == 0 {
		fmt.Fprintln(w, "No stack differs.")
	}
	for side, list := range []warnings.List{d.BeforeWarnings, d.AfterWarnings} {
		for _, warning := range list {
			fmt.Fprintf(w, "%s: %s\n", [...]string{"before", "after"}[side], text.Printable(warning.String()))
		}
	}
	return w.Flush()
}

// commonSizeOfChange says so if more or fewer blocks of one size are nearly all of the change.
func commonSizeOfChange(d *query.Difference) string {
	if len(d.Sizes) == 0 || d.Bytes() == 0 {
		return ""
	}
	largest := d.Sizes[0]
	share, blocks, more := float64(largest.Bytes())/float64(d.Bytes()), largest.After.Objects-largest.Before.Objects, "more"
	if blocks < 0 {
		blocks, more = -blocks, "fewer"
	}
	if share < 0.75 || share > 1 || blocks < 2 {
		return ""
	}
	return fmt.Sprintf("%d%% of the change is %s %s blocks of %s each.", int(100*share), humanize.Comma(blocks), more, quantity.Bytes(int64(largest.Size)))
}

// writeChanges writes the first rows of a list, and the sum of the others.
func writeChanges[T interface{ Bytes() int64 }](w io.Writer, title string, rows []T, limit int, write func(T)) {
	if len(rows) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	var rest int64
	for i, row := range rows {
		if i < limit {
			write(row)
		} else {
			rest += row.Bytes()
		}
	}
	if len(rows) > limit {
		fmt.Fprintf(w, "  and %s in %s\n", quantity.Signed(rest), quantity.Count(int64(len(rows)-limit), "smaller change"))
	}
}

func writeTotal(w io.Writer, name string, c query.Change) {
	size := func(bytes int64) string {
		if bytes == 0 {
			return "nothing"
		}
		return quantity.Bytes(bytes)
	}
	fmt.Fprintf(w, "  %10s  %s: %s, was %s\n", quantity.Signed(c.Bytes()), text.Printable(name), size(c.After.Bytes), size(c.Before.Bytes))
}

func writeStackChange(w io.Writer, c query.StackChange) {
	heading := fmt.Sprintf("%s: %v, was %v", quantity.Signed(c.Bytes()), c.After, c.Before)
	if c.MovedFrom != 0 {
		heading += fmt.Sprint(" at line ", c.MovedFrom)
	}
	if c.Category != "" && c.Category != stacks.Other {
		heading += " (" + c.Category + ")"
	} else if slices.ContainsFunc(c.Stack.Frames(), func(f stacks.Frame) bool { return f.Function == stacks.BackwardPass }) {
		heading += " (backward pass)"
	}
	fmt.Fprintf(w, "  %s\n", text.Printable(heading))
	writeStack(w, c.Stack, long)
}
