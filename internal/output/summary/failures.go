package summary

import (
	"fmt"
	"io"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

func writeFailures(w io.Writer, r *report.Report, room length) {
	// The last out-of-memory failure has a finding, and the others succeeded on a retry or came before it.
	failures := slices.DeleteFunc(slices.Clone(r.Failures), func(f snapshot.Failure) bool { return f.Code == event.OutOfMemory && room != long })
	if len(failures) == 0 {
		return
	}
	fmt.Fprint(w, "\nFailed allocations:\n")
	for _, f := range failures[max(len(failures)-room.failures, 0):] {
		call, reason := text.Printable(f.Function), event.ErrorName(f.Code)
		if f.Size > 0 {
			call += fmt.Sprintf(" request for %s (%d bytes)", quantity.Size(f.Size), f.Size)
		}
		if f.Count > 1 {
			reason += ", the last of " + quantity.Count(f.Count, "failure")
		}
		fmt.Fprintf(w, "  %s in process %d: %s\n", call, f.Process.PID, reason)
		writeStack(w, r.Stacks.Stack(f.Stack), room)
	}
	if more := len(failures) - room.failures; more > 0 {
		fmt.Fprintf(w, "  and earlier ones at %s\n", quantity.Count(int64(more), "other place"))
	}
}
