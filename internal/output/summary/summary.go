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

func deviceBlocks(v query.View) query.View { return v.Blocks().In(event.DeviceSpace) }

// Write writes the full report.
func Write(w io.Writer, r *report.Report) error {
	var b strings.Builder
	writeEndings(&b, r, "")
	if writeFindings(&b, r, "", long); r.Answer() == nil && r.HasMemory() {
		writePeakAnswer(&b, r.Peak())
		b.WriteString("\n")
	}
	if r.HasMemory() {
		end, peak, failure := r.HoldersAt(query.End), r.HoldersAt(query.Peak), r.HoldersAt(query.OOM)
		writeEnd(&b, r, "", end.View)
		writeOwners(&b, r, end.View, long)
		writePeaks(&b, r)
		writeWrapped(&b, frozen(r, peak.In(event.DeviceSpace)))
		if r.Answer() != nil && len(r.OOMs()) == 0 {
			writePeakAnswer(&b, r.Peak())
		}
		writeLargest(&b, "at the failure", failure)
		writeLayers(&b, "at the failure", failure.View)
		writeRanges(&b, "at the failure", deviceBlocks(r.At(query.OOM)))
		writeLargest(&b, "at the peak", peak)
		writeHolders(&b, "at the peak", peak)
		writeLayers(&b, "at the peak", peak.View)
		blocks := deviceBlocks(r.At(query.Peak))
		writeRanges(&b, "at the peak", blocks)
		writeOps(&b, blocks)
		writeSizes(&b, blocks)
		writeLargest(&b, "at the end", end)
		writeHolders(&b, "at the end", end)
		writeRanges(&b, "at the end", deviceBlocks(r.At(query.End)))
		writeOtherSpaces(&b, end.View)
	}
	writeHostEnd(&b, r, long)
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
