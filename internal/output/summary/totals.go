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

func writeTotals(w io.Writer, r *report.Report, prefix string, end query.View, room length) {
	if total := deviceBlocks(end).Totals().Used; total.Objects > 0 {
		fmt.Fprintf(w, "%s%s of GPU memory was in use at the end, in %s", prefix, quantity.Bytes(total.Bytes), quantity.Count(total.Objects, "block"))
	} else {
		fmt.Fprintf(w, "%sno GPU memory was in use at the end", prefix)
	}
	for _, g := range query.GroupBy(end.In(event.DeviceSpace), func(s *query.Entry) allocators.ID { return s.Allocator }) {
		if g.Cached > 0 && g.Key != allocators.CUDA {
			fmt.Fprintf(w, "; %s had another %s cached", g.Key.Name(), quantity.Bytes(g.Cached))
		}
	}
	if r.Status.Attached {
		fmt.Fprint(w, "; this counts only what was allocated after the attach")
	}
	fmt.Fprintln(w)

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
	for _, row := range rows[:min(len(rows), room.rows)] {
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
	writeRest(w, len(rows)-room.rows, "smaller row")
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

func writePeaks(w io.Writer, r *report.Report, peak query.View, room length) {
	devices := slices.DeleteFunc(r.UsedDevices(), func(d snapshot.Device) bool { return d.Peaks[snapshot.Used].Bytes == 0 })
	slices.SortStableFunc(devices, func(a, b snapshot.Device) int {
		return cmp.Compare(b.Peaks[snapshot.Used].Bytes, a.Peaks[snapshot.Used].Bytes)
	})
	for _, d := range devices[:min(len(devices), room.peaks)] {
		split := peak.Split(d.Device, nil, d.Occupancy)
		writeWrapped(w, fmt.Sprintf("Peak on device %s: %v.", d.Label(), split))
		if room != long {
			continue
		}
		exact := []string{humanize.Comma(split.Used) + " used, " + quantity.Duration(d.Peaks[snapshot.Used].Time) + " into the run"}
		for _, allocator := range slices.Sorted(maps.Keys(d.AllocatorPeaks)) {
			if allocator != allocators.CUDA {
				exact = append(exact, fmt.Sprintf("%s's blocks alone peaked at %s", allocator.Name(), humanize.Comma(d.AllocatorPeaks[allocator])))
			}
		}
		writeWrapped(w, "In bytes: "+strings.Join(exact, "; ")+".")
	}
}
