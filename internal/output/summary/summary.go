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
	findings, advice, frames, holders int // of findings
	stacks, stackFrames, parts        int // of the largest stacks
	owners, failures, layers          int
	// details is how many lines the first screen gives to the card, beyond its totals.
	details int
	// gaps sets the card apart with an empty line.
	gaps bool
	// end adds what was left at the end.
	end bool
}

var long = length{findings: 20, advice: 10, frames: 8, holders: 10, stacks: 12, stackFrames: 8, parts: 5, owners: 64, failures: 10, layers: 12}

func deviceBlocks(v query.View) query.View {
	return v.Where(func(e *query.Entry) bool {
		return e.OnDevice() && e.State() == snapshot.StateUsed && e.InUse.Objects > 0
	})
}

// Write writes the full report.
func Write(w io.Writer, r *report.Report) error {
	var b strings.Builder
	writeEndings(&b, r, "")
	if writeFindings(&b, r, "", long); r.Answer() == nil && r.HasMemory() {
		writePeakAnswer(&b, r.Peak())
		b.WriteString("\n")
	}
	if r.HasMemory() {
		writeMemory(&b, r)
	}
	writeHostEnd(&b, r, long)
	writeFailures(&b, r, long)
	writeWarnings(&b, r, "")
	_, err := io.WriteString(w, b.String())
	return err
}

// writeMemory takes one moment at a time, because the views of a large job are most of the memory that a report needs.
func writeMemory(w io.Writer, r *report.Report) {
	end, hasRanges := r.SumsAt(query.End), hasRanges(r)
	writeEnd(w, r, "", end)
	writeOwners(w, r, end, long)
	writePeaks(w, r)
	writeWrapped(w, frozen(r, r.SumsAt(query.Peak).In(event.DeviceSpace)))
	if len(r.OOMs()) > 0 {
		writeLargest(w, "at the failure", r.HoldersAt(query.OOM), writeLayers)
		if hasRanges {
			writeRanges(w, "at the failure", deviceBlocks(r.InUseAt(query.OOM)))
		}
	} else if r.Answer() != nil {
		writePeakAnswer(w, r.Peak())
	}

	writeLargest(w, "at the peak", r.HoldersAt(query.Peak), writeHolders, writeLayers)
	blocks := deviceBlocks(r.InUseAt(query.Peak))
	writeRanges(w, "at the peak", blocks)
	writeOps(w, blocks)
	writeSizes(w, blocks)

	held := r.HoldersAt(query.End)
	pinned := held.In(event.PinnedSpace).Blocks()
	writeLargest(w, "at the end", held, writeHolders)
	if hasRanges {
		writeRanges(w, "at the end", deviceBlocks(r.InUseAt(query.End)))
	}
	writePinned(w, pinned)
	writeObjects(w, end.In(event.ObjectSpace))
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
	end := r.SumsAt(query.End)
	usedDevice := slices.ContainsFunc(end, func(e query.Entry) bool { return e.OnDevice() && e.State() == snapshot.StateUsed })
	notable := r.Notable()
	switch {
	case r.HasFile(query.OOMProfile):
		return query.OOMProfile.File()
	case r.SamplesHost() && (!r.HasMemory() || len(notable) > 0 && notable[0].HostCauses != nil):
		return query.HostProfile.File()
	case !r.HasMemory() && len(r.OOMs()) > 0:
		return query.HeapProfile.File()
	case !r.HasMemory():
		return ""
	case len(notable) > 0 && notable[0].Space() == event.PinnedSpace, r.HasFile(query.PinnedProfile) && !usedDevice:
		return query.PinnedProfile.File()
	case usedDevice && (len(notable) == 0 || len(deviceBlocks(end)) == 0):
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
