package summary

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
)

const maxChanges = 30

// WriteDiff writes how the peak of one job differs from another's.
func WriteDiff(w io.Writer, before, after *query.Job) {
	first, second := before.At(query.Peak).In(event.DeviceSpace), after.At(query.Peak).In(event.DeviceSpace)
	from, to := first.Totals().Used.Bytes, second.Totals().Used.Bytes
	fmt.Fprintf(w, "Peak: %s before, %s after: %s (%s bytes)\n", quantity.Bytes(from), quantity.Bytes(to), quantity.Signed(to-from), humanize.Comma(to-from))
	changes := query.Compare(first, second)
	if len(changes) == 0 {
		fmt.Fprint(w, "No stack differs.")
	}
	fmt.Fprintln(w)
	for _, c := range changes[:min(len(changes), maxChanges)] {
		fmt.Fprintf(w, "  %s: %v, was %v\n", quantity.Signed(c.Bytes()), c.After, c.Before)
		writeStack(w, c.Stack, long)
	}
	writeRest(w, len(changes)-maxChanges, "smaller change")
	for side, j := range []*query.Job{before, after} {
		name := [...]string{"before", "after"}[side]
		if devices := len(j.UsedDevices()); devices > 1 {
			fmt.Fprintf(w, "%s: note: this is the sum of the peaks of %d devices\n", name, devices)
		}
		if j.Status.Attached {
			fmt.Fprintf(w, "%s: note: this counts only what was allocated after the attach\n", name)
		}
		for _, warning := range j.Warnings() {
			fmt.Fprintf(w, "%s: %s\n", name, text.Printable(warning.String()))
		}
	}
}
