package summary

import (
	"fmt"
	"io"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
)

// writeHostCauses gives the frames of the first cause more room than those of the others.
func writeHostCauses(w io.Writer, all []findings.HostCause, room length) {
	for _, c := range all[:min(len(all), room.holders+1)] {
		what := "allocated at"
		if c.IsGraph {
			what = "in autograd graphs that " + c.Holder + " holds, mostly from"
		} else if c.Holder != "" {
			what = "in small Python objects that " + c.Holder + " holds"
		}
		writeIndented(w, "    ", "         ", text.Printable(fmt.Sprintf("%.0f%%: %s so far, %s", 100*c.Share, quantity.Bytes(c.Bytes), what)))
		if c.Stack != nil {
			writeStack(w, c.Stack, room)
		}
		room.frames = room.stackFrames
	}
}

const maxHostPlaces = 8

// writeHostEnd writes one line on the first screen, and the largest places in the full report.
func writeHostEnd(w io.Writer, r *report.Report, room length) {
	if !r.SamplesHost() {
		return
	}
	end := r.HostAt(query.End).Blocks()
	summed := ""
	if processes := len(query.GroupBy(end, func(e *query.Entry) *event.Process { return e.Process })); processes > 1 {
		summed = fmt.Sprintf(", summed over %d processes", processes)
	}
	words := fmt.Sprintf("Sampled host memory at the end%s: about %s", summed, quantity.Bytes(end.Totals().Used.Bytes))
	if room != long {
		writeWrapped(w, words+".")
		return
	}
	fmt.Fprintf(w, "\n%s\n", words)
	writePlaces(w, end, maxHostPlaces)
}
