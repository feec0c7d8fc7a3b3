// Package summary prints a report as text: briefly at the end of a run, in full, and for check and diff.
package summary

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// length says how much of each list is shown. The profiles have the rest.
type length struct {
	findings, rows, peaks, stacks, frames, failures, holders, layers int
}

var (
	// short fits one screen.
	short = length{findings: 1, rows: 6, peaks: 1, stacks: 3, frames: 3, failures: 2, holders: 3, layers: 3}
	long  = length{findings: 20, rows: 64, peaks: 64, stacks: 12, frames: 8, failures: 10, holders: 10, layers: 12}
)

// peakRatio is by how much the peak must exceed what is left at the end to take
// its place in the short form.
const peakRatio = 10

// Brief returns the lines that end a run.
func Brief(r *report.Report) string {
	const prefix = "vramprof: "
	var b strings.Builder
	writeEndings(&b, r, prefix)
	hasFinding := writeFindings(&b, r, prefix, short)
	if r.HasMemory() {
		writeOneMoment(&b, r, prefix, hasFinding)
	}
	writeFailures(&b, r, short)
	writeWarnings(&b, r, prefix)
	return b.String()
}

// writeOneMoment shows the moment that explains the most.
func writeOneMoment(w io.Writer, r *report.Report, prefix string, hasFinding bool) {
	room := short
	if hasFinding {
		room.frames = 1
	}
	failure := r.At(query.OOM)
	if atFailure := deviceBlocks(failure); len(atFailure) > 0 {
		// The finding has given the totals.
		writeLargest(w, "Largest stacks at the failure", atFailure, room)
		writeLayers(w, "at the failure", failure, room)
		return
	}
	if hasFinding {
		fmt.Fprintln(w)
	}
	end, peak := r.At(query.End), r.At(query.Peak)
	writeTotals(w, r, prefix, end, short)
	writePeaks(w, r, peak, short)
	if end, peak = deviceBlocks(end), deviceBlocks(peak); !hasFinding {
		writeCommonSize(w, peak)
	}
	switch {
	case peak.Totals().Bytes() <= peakRatio*end.Totals().Bytes():
		writeLargest(w, "Largest stacks", end, room)
		// A finding that names its holders has said what matters most.
		if !hasFinding || len(r.Notable()[0].Holders) == 0 {
			writeHolders(w, "at the end", r, query.End, room)
		}
	case !hasFinding:
		writeLargest(w, "Largest stacks at the peak", peak, room)
		writeHolders(w, "at the peak", r, query.Peak, room)
	}
	if !hasFinding {
		writeLayers(w, "at the peak", peak, room)
	}
}

func deviceBlocks(v query.View) query.View { return v.Blocks().In(event.DeviceSpace) }

// Write writes the full report.
func Write(w io.Writer, r *report.Report) error {
	var b strings.Builder
	writeEndings(&b, r, "")
	writeFindings(&b, r, "", long)
	if r.HasMemory() {
		end, peak, failure := r.At(query.End), r.At(query.Peak), r.At(query.OOM)
		writeTotals(&b, r, "", end, long)
		writePeaks(&b, r, peak, long)
		peak = deviceBlocks(peak)
		writeLargest(&b, "Largest stacks at the failure", deviceBlocks(failure), long)
		writeLayers(&b, "at the failure", failure, long)
		writeLargest(&b, "Largest stacks at the peak", peak, long)
		writeHolders(&b, "at the peak", r, query.Peak, long)
		writeLayers(&b, "at the peak", peak, long)
		writeOps(&b, peak, long)
		writeSizes(&b, peak)
		writeLargest(&b, "Largest stacks at the end", deviceBlocks(end), long)
		writeHolders(&b, "at the end", r, query.End, long)
		writeOtherSpaces(&b, end)
	}
	writeFailures(&b, r, long)
	writeWarnings(&b, r, "")
	_, err := io.WriteString(w, b.String())
	return err
}

func writeWarnings(b *strings.Builder, r *report.Report, prefix string) {
	all := r.Warnings()
	if len(all) > 0 && b.Len() > 0 {
		b.WriteString("\n")
	}
	for _, w := range all {
		fmt.Fprintf(b, "%s%s\n", prefix, text.Printable(w.String()))
	}
}

// BestProfile returns the file that explains the most, or nothing if there was no memory.
func BestProfile(r *report.Report) string {
	end := r.At(query.End)
	usedDevice := slices.ContainsFunc(end, func(e query.Entry) bool { return e.OnDevice() && e.State() == snapshot.StateUsed })
	notable := r.Notable()
	switch {
	case !r.HasMemory():
		return ""
	case r.HasFile(query.OOMProfile):
		return query.OOMProfile.File()
	case len(notable) > 0 && notable[0].Space() == event.PinnedSpace, r.HasFile(query.PinnedProfile) && !usedDevice:
		return query.PinnedProfile.File()
	case usedDevice && len(deviceBlocks(end)) == 0:
		return query.PeakProfile.File()
	default:
		return query.HeapProfile.File()
	}
}

// Commands returns what to run next, given a folder that has been written and the names of two files in it.
func Commands(dir, page, profile string) string {
	if profile == "" {
		return ""
	}
	// Join would drop a .. that follows a link.
	within := strings.TrimRight(dir, "/") + "/"
	return fmt.Sprintf("\nTo see more:\n  vramprof report %s\n  xdg-open %s\n  go tool pprof -top -lines %s\n",
		text.ShellPath(dir), text.ShellPath(within+page), text.ShellPath(within+profile))
}
