package summary

import (
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/decode"
	"github.com/vramprof/vramprof/internal/quantity"
	"github.com/vramprof/vramprof/internal/snapshot"
)

// Warnings returns the reasons not to trust a profile's numbers.
func Warnings(held *snapshot.Snapshot, s decode.Status) []string {
	var warnings []string
	if s.Lost > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"incomplete: %s lost because the ring was full, so the numbers may be too high or too low; "+
				"with eBPF, run again with --lossless", quantity.Count(int64(s.Lost), "event")))
	}
	for _, reason := range s.Incomplete {
		warnings = append(warnings, "incomplete: "+reason)
	}
	for _, d := range held.Drifts[:min(len(held.Drifts), Short.rows)] {
		warnings = append(warnings, fmt.Sprintf("incomplete: in process %d, %s's own count has differed from vramprof's by %s",
			d.Process.PID, d.Allocator.Name(), quantity.Count(d.Bytes, "byte")))
	}
	warnings = append(warnings, faultWarnings(held)...)
	switch {
	case s.SawCall:
	case s.Attached && s.SawLibrary:
		warnings = append(warnings, "warning: no CUDA call was seen since the attach; the program may be idle, or reusing memory that it had")
	case len(s.Incomplete) > 0:
		// What was missed may be just that.
		warnings = append(warnings, "warning: no CUDA call was seen")
	case s.Attached:
		warnings = append(warnings, "warning: no CUDA call was seen, and none of the processes followed has loaded a CUDA library")
	case s.SawLibrary:
		warnings = append(warnings, "warning: no CUDA call was seen, though a CUDA library was loaded; "+
			"the program may have found no GPU, or not have needed one")
	default:
		warnings = append(warnings, "warning: no CUDA call was seen, and no process loaded a CUDA library; "+
			"if the work runs in a daemon or a container that the command only talks to, start vramprof in there")
	}
	return warnings
}

// Comments returns what pprof should print at the head of each report.
func Comments(held *snapshot.Snapshot, s decode.Status) []string {
	var comments []string
	for _, remark := range slices.Concat(Warnings(held, s), s.Notes, silenceNotes(held)) {
		comments = append(comments, Printable(remark))
	}
	return comments
}

// Notes returns what else the user should know.
func Notes(r *snapshot.Snapshot, s decode.Status) []string {
	notes := slices.Concat(s.Notes, silenceNotes(r))
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if s.Running > 0 && !s.Attached && !s.Live {
		add("at least %s outlived the command, and the profile ends here; to cover more, make the command wait",
			quantity.Count(int64(s.Running), "process"))
	}
	if r.RefusedFrees > 0 {
		add("CUDA refused %s; memory that they named is still counted", quantity.Count(r.RefusedFrees, "free"))
	}
	if r.UnknownFrees > 0 {
		add("%s named memory whose allocation was not seen", quantity.Count(r.UnknownFrees, "free"))
	}
	if r.ExportedBytes > 0 {
		add("%s was exported and then released; it is not counted, but stays on the GPU while a shared handle is open",
			quantity.Bytes(r.ExportedBytes))
	}
	return notes
}
