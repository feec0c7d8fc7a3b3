package summary

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// writeEnd says what was left. It gives no sum for several processes, which may have run one after another.
func writeEnd(w io.Writer, r *report.Report, margin string, end query.View) {
	onDevices := end.In(event.DeviceSpace)
	inUse, ofEach, had := "was in use at the end", "Each process had this at its own end", "had"
	if r.Status.Live {
		inUse, ofEach, had = "is in use now", "Each process has this now", "has"
	}
	sentence := "No GPU memory " + inUse
	var more []string
	if processes, _ := onDevices.Owners(); processes > 1 {
		sentence = ofEach
	} else {
		if total := onDevices.Totals().Used; total.Objects > 0 {
			sentence = fmt.Sprintf("%s of GPU memory %s, in %s%s",
				quantity.Bytes(total.Bytes), inUse, quantity.Count(total.Objects, "block"), onDevices.Blocks().Summed())
		}
		for _, g := range query.GroupBy(onDevices, func(s *query.Entry) allocators.ID { return s.Allocator }) {
			if g.Cached > 0 && g.Key != allocators.CUDA {
				more = append(more, fmt.Sprintf("%s %s another %s cached.", g.Key.Name(), had, quantity.Bytes(g.Cached)))
			}
		}
	}
	if r.Status.Attached {
		more = append(more, "This counts only what was allocated after the attach.")
	}
	writeIndented(w, margin, "  ", sentence+".")
	for _, sentence := range more {
		writeWrapped(w, sentence)
	}
}

// writeOwners writes a table of what each process had on each device at its end.
func writeOwners(w io.Writer, r *report.Report, end query.View, room length) {
	type owner struct {
		process *event.Process
		device  *event.Device // nil for pinned memory
	}
	memory := end.Where(func(s *query.Entry) bool { return s.Space != event.ObjectSpace })
	rows := query.GroupBy(memory, func(s *query.Entry) owner {
		if !s.OnDevice() {
			return owner{s.Process, nil}
		}
		return owner{s.Process, s.Device}
	})
	manyHosts := slices.ContainsFunc(memory, func(s query.Entry) bool { return s.Process.Host != memory[0].Process.Host })
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	lastColumn := "CONTEXT"
	if r.Status.Attached {
		lastColumn = "BEFORE ATTACH"
	}
	fmt.Fprintln(table, "  PID\tPROCESS\tDEVICE\tIN USE\tBYTES\tCACHED\t"+lastColumn)
	for _, row := range rows[:min(len(rows), room.owners)] {
		name, context := row.Key.process.Name, "unknown"
		if row.Key.process.Rank != "" {
			name += " (rank " + row.Key.process.Rank + ")"
		}
		if manyHosts {
			name += " on " + row.Key.process.Host
		}
		if r.Status.Attached && row.Preexisting+row.Context > 0 {
			context = quantity.Bytes(row.Preexisting)
		} else if row.Context > 0 {
			context = quantity.Bytes(row.Context)
		} else if row.Key.device == nil {
			context = "-"
		}
		fmt.Fprintf(table, "  %d\t%s\t%s\t%s\t%s\t%s\t%s\n", row.Key.process.PID, text.Printable(name), deviceName(row.Key.device),
			quantity.Bytes(row.Used.Bytes), humanize.Comma(row.Used.Bytes), quantity.Bytes(row.Cached), context)
	}
	table.Flush()
	writeRest(w, len(rows)-room.owners, "smaller row")
}

func deviceName(d *event.Device) string {
	switch {
	case d == nil:
		return "pinned host memory"
	case d.Index != event.UnknownIndex:
		return fmt.Sprintf("%d (%s)", d.Index, text.Printable(d.Name))
	case d.Ordinal != event.UnknownIndex:
		return fmt.Sprintf("unknown (its CUDA device %d)", d.Ordinal)
	default:
		return "unknown"
	}
}

// peakInBrief returns words to follow the verdict of a healthy run.
func peakInBrief(r *report.Report) string {
	for _, d := range r.Devices {
		if bytes := d.Peaks[snapshot.Used].Bytes; d.Device == deviceToExplain(r, nil) && bytes > 0 {
			return fmt.Sprintf("; device %s peaked at %s in use", d.Label(), quantity.Bytes(bytes))
		}
	}
	return ""
}

func failureTotals(s *query.Split) string { return fmt.Sprintf("At the failure: %v.", s) }

func peakTotals(p *query.DevicePeak) string {
	return fmt.Sprintf("Peak on device %s%s: %v.", p.Label(), p.Summed(), p)
}

// highestPeaks returns the devices that had memory, by the most in use.
func highestPeaks(r *report.Report) []query.DevicePeak {
	peaks := slices.DeleteFunc(r.DevicePeaks(), func(p query.DevicePeak) bool { return p.Reserved() == 0 })
	slices.SortStableFunc(peaks, func(a, b query.DevicePeak) int { return cmp.Compare(b.MostUsed.Used, a.MostUsed.Used) })
	return peaks
}

func writePeaks(w io.Writer, r *report.Report) {
	peaks := highestPeaks(r)
	for _, p := range peaks[:min(len(peaks), long.owners)] {
		writeWrapped(w, peakTotals(&p))
		exact := []string{humanize.Comma(p.MostUsed.Used) + " used, " + quantity.Duration(p.Peaks[snapshot.Used].Time) + " into the run"}
		if p.Reserved() > p.MostUsed.Used {
			exact = append(exact, humanize.Comma(p.Reserved())+" reserved")
		}
		for _, allocator := range slices.Sorted(maps.Keys(p.AllocatorPeaks)) {
			if allocator != allocators.CUDA {
				exact = append(exact, fmt.Sprintf("%s's blocks alone peaked at %s", allocator.Name(), humanize.Comma(p.AllocatorPeaks[allocator])))
			}
		}
		writeWrapped(w, "In bytes: "+strings.Join(exact, "; ")+".")
	}
	writeRest(w, len(peaks)-long.owners, "smaller device")
}
