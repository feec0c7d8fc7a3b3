// Package summary puts a run into words: briefly at its end, or at length as
// the report.
package summary

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/decode"
	"github.com/vramprof/vramprof/internal/event"
	"github.com/vramprof/vramprof/internal/findings"
	"github.com/vramprof/vramprof/internal/outdir"
	"github.com/vramprof/vramprof/internal/snapshot"
	"github.com/vramprof/vramprof/internal/stacks"
)

// Length says how much of each list is shown. The profiles have the rest.
type Length struct {
	findings, rows, peaks, stacks, frames, failures int
}

var (
	// Short fits one screen.
	Short = Length{findings: 1, rows: 6, peaks: 1, stacks: 3, frames: 3, failures: 2}
	// Long is for the report.
	Long = Length{findings: 20, rows: 64, peaks: 64, stacks: 12, frames: 8, failures: 10}
)

// Run is what there is to say.
type Run struct {
	*snapshot.Snapshot
	decode.Status
	Stacks   *stacks.Set
	Findings []findings.Finding
	// AtFailure has the accounts as they were when memory ran out, if it did.
	AtFailure []snapshot.Sample
	// Endings says how each command ended that did not succeed.
	Endings []string
}

// peakRatio is by how much the peak must exceed what is left at the end to take
// its place in the short form.
const peakRatio = 10

// Brief returns the lines that end a run.
func (r *Run) Brief() string {
	var b strings.Builder
	held := snapshot.View(r.Held(), snapshot.Used)
	r.writeEndings(&b, "vramprof: ")
	told := r.writeFindings(&b, "vramprof: ", Short)
	if r.hasMemory() {
		r.writeBriefly(&b, held, told)
	}
	r.writeFailures(&b, Short)
	r.writeRemarks(&b, "vramprof: ")
	return b.String()
}

// writeBriefly shows the one moment that explains the most.
func (r *Run) writeBriefly(w io.Writer, held []snapshot.Sample, told bool) {
	length := Short
	if told {
		length.frames = 1 // the finding has taken the room
	}
	if atFailure := snapshot.View(r.AtFailure, snapshot.Used); totalUsed(atFailure).Objects > 0 {
		// The finding has given the totals.
		r.writeHolders(w, "Largest stacks at the failure", atFailure, length)
		return
	}
	if told {
		fmt.Fprintln(w)
	}
	r.writeTotals(w, "vramprof: ", held, Short)
	r.writePeaks(w, Short)
	peak := snapshot.View(r.AtPeak(snapshot.Used), snapshot.Used)
	if !told {
		writeCommonSize(w, peak)
	}
	switch {
	case totalUsed(peak).Bytes <= peakRatio*totalUsed(held).Bytes:
		r.writeHolders(w, "Largest stacks", held, length)
	case !told:
		r.writeHolders(w, "Largest stacks at the peak", peak, length)
	}
}

// Report returns the whole story.
func (r *Run) Report() string {
	var b strings.Builder
	held := snapshot.View(r.Held(), snapshot.Used)
	r.writeEndings(&b, "")
	r.writeFindings(&b, "", Long)
	if r.hasMemory() {
		r.writeTotals(&b, "", held, Long)
		r.writePeaks(&b, Long)
		peak := snapshot.View(r.AtPeak(snapshot.Used), snapshot.Used)
		r.writeHolders(&b, "Largest stacks at the failure", snapshot.View(r.AtFailure, snapshot.Used), Long)
		r.writeHolders(&b, "Largest stacks at the peak", peak, Long)
		r.writeOps(&b, peak, Long)
		r.writeSizes(&b, peak)
		r.writeHolders(&b, "Largest stacks at the end", held, Long)
		r.writeOthers(&b, held)
	}
	r.writeFailures(&b, Long)
	r.writeRemarks(&b, "")
	return b.String()
}

func (r *Run) hasMemory() bool {
	return slices.ContainsFunc(r.Accounts, func(s snapshot.Sample) bool {
		return !s.IsObject() && s.Allocated.Objects > 0 || s.Class == event.Preexisting
	})
}

func (r *Run) writeRemarks(b *strings.Builder, prefix string) {
	remarks := Warnings(r.Snapshot, r.Status)
	for _, note := range Notes(r.Snapshot, r.Status) {
		remarks = append(remarks, "note: "+note)
	}
	if len(remarks) > 0 && b.Len() > 0 {
		b.WriteString("\n")
	}
	for _, remark := range remarks {
		fmt.Fprintf(b, "%s%s\n", prefix, Printable(remark))
	}
}

// Profile returns the file that explains the most, or nothing if there was no memory.
func (r *Run) Profile() string {
	held := snapshot.View(r.Held(), snapshot.Used)
	usedDevice := slices.ContainsFunc(held, func(s snapshot.Sample) bool { return s.OnDevice() && s.IsUsed() })
	usedPinned := slices.ContainsFunc(held, func(s snapshot.Sample) bool { return s.IsPinned() })
	switch {
	case !r.hasMemory():
		return ""
	case slices.ContainsFunc(r.Findings, func(f findings.Finding) bool { return f.Kind == findings.OOM && f.Device != nil }):
		return outdir.OOM
	case slices.ContainsFunc(r.Findings, isPinnedLeak), usedPinned && !usedDevice:
		return outdir.Pinned
	case usedDevice && totalUsed(held).Objects == 0:
		return outdir.Peak
	default:
		return outdir.Heap
	}
}

// Commands returns what to run next, given a folder that has been written and a run's Profile.
func Commands(dir, profile string) string {
	if profile == "" {
		return ""
	}
	// Join would drop a .. that follows a link.
	within := strings.TrimRight(dir, "/") + "/"
	return fmt.Sprintf("\nTo see more:\n  vramprof report %s\n  xdg-open %s\n  go tool pprof -top -lines %s\n",
		shellWord(dir), shellWord(within+outdir.Page), shellWord(within+profile))
}
