package summary

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// writeFindings writes the findings, or the verdict if there are none. It reports whether there were any.
func writeFindings(w io.Writer, r *report.Report, prefix string, room length) bool {
	all := r.Notable()
	for i := range all[:min(len(all), room.findings)] {
		writeFinding(w, prefix, &all[i], room)
		if room == long {
			fmt.Fprintln(w)
		}
	}
	if rest := all[min(len(all), room.findings):]; len(rest) > 0 {
		var kinds []string
		for _, f := range rest {
			kinds = append(kinds, f.Kind.Title())
		}
		fmt.Fprintf(w, "  and %s: %s\n", quantity.Count(int64(len(rest)), "more finding"), strings.Join(slices.Compact(kinds), ", "))
	}
	if verdict := r.Verdict(); len(all) == 0 && verdict != "" {
		fmt.Fprintf(w, "%s%s\n", prefix, verdict)
	}
	return len(all) > 0
}

// writeFinding writes a finding with its stack and advice.
func writeFinding(w io.Writer, prefix string, f *findings.Finding, room length) {
	where := fmt.Sprintf("%s %d", f.Process.Name, f.Process.PID)
	if f.Process.Rank != "" {
		where += ", rank " + f.Process.Rank
	}
	if room == long {
		where += " on " + f.Process.Host
	}
	if f.Device != nil {
		where += ", device " + f.Device.Label()
	}
	fmt.Fprintf(w, "%s%s in %s\n", prefix, f.Kind.Title(), text.Printable(where))
	writeWrapped(w, f.What)
	if f.Stack != nil {
		writeStack(w, f.Stack, length{frames: max(room.frames, findingFrames(f.Stack))})
	}
	writeHoldersOf(w, f, room)
	writeWrapped(w, f.BestAdvice())
}

// findingFrames makes room for a few more of the user's own lines, since any of them may be the one that keeps the memory.
func findingFrames(s *stacks.Stack) int {
	const ownFrames = 5
	if s.Own() < 0 {
		return 0
	}
	return ownFrames
}
