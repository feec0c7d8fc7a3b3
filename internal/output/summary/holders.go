package summary

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// negligible is the share of the largest row, as a divisor, below which the short form leaves a row out.
const negligible = 100

// writeHoldersOf writes the holders of a finding. They were read so many seconds into the run, or at the finding's own moment if that is 0.
func writeHoldersOf(w io.Writer, title string, all []query.Holder, seconds float64, room length) {
	if len(all) == 0 {
		return
	}
	if seconds > 0 {
		title += ", as read " + quantity.Duration(time.Duration(seconds*float64(time.Second))) + " into the run"
	}
	fmt.Fprintf(w, "  %s:\n", title)
	writeHolderRows(w, all, room)
}

// writeHolders writes nothing unless some variable is known.
func writeHolders(w io.Writer, when string, held query.Holders) {
	isOwn, where := largestOwner(held.View)
	all := slices.DeleteFunc(held.Largest(), func(h query.Holder) bool { return !isOwn(h.Process, h.Device) })
	if !slices.ContainsFunc(all, func(h query.Holder) bool { return h.HasVariable() }) {
		return
	}
	if at, borrowed := held.ReadAt[all[0].Process]; borrowed {
		where += ", as read " + quantity.Duration(at) + " into the run"
	}
	fmt.Fprintf(w, "\nLargest holders %s%s:\n", when, where)
	writeHolderRows(w, all, long)
	writeRest(w, len(all)-long.holders, "smaller holder")
}

func writeHolderRows(w io.Writer, all []query.Holder, room length) {
	for _, h := range all[:min(len(all), room.holders)] {
		if room != long && h.Bytes < all[0].Bytes/negligible {
			break
		}
		writeRow(w, h.Bytes, h.Path, HolderDetails(&h))
	}
}

// HolderDetails says what a holder's tensors are, and what a drop would free.
func HolderDetails(h *query.Holder) string {
	var parts []string
	if h.PreexistingBytes > 0 && h.Objects > 0 {
		parts = append(parts, quantity.Count(h.Objects, "block")+" and "+quantity.Bytes(h.PreexistingBytes)+" from before the attach")
	} else if h.Objects > 1 {
		parts = append(parts, quantity.Count(h.Objects, "block"))
	}
	if tensor := strings.TrimSpace(h.DType + " " + h.Shape); h.Shape != "" {
		parts = append(parts, tensor)
	}
	if h.Category != "" && h.Category != stacks.Other && h.Category != stacks.Activations {
		parts = append(parts, h.Category)
	}
	if h.ViewBytes > 0 {
		view := "a view of a larger storage"
		if h.Objects > 1 {
			view = "each " + view
		}
		parts = append(parts, view+" (the data is only "+quantity.Bytes(h.ViewBytes)+")")
	}
	details := []string{strings.Join(parts, ", ")}
	switch drop := h.BestDrop(); {
	case !h.HasVariable():
	case drop.FreesBytes == 0 && strings.HasPrefix(h.Path, string(holders.Native)):
		// The program has nothing to drop.
	case drop.FreesBytes == 0:
		details = append(details, "dropping it may free nothing")
	case drop.Path == string(holders.Garbage):
		details = append(details, "gc.collect() frees "+quantity.Bytes(drop.FreesBytes))
	case drop.Path == h.Path:
		details = append(details, "dropping it frees "+quantity.Bytes(drop.FreesBytes))
	default:
		details = append(details, "dropping "+drop.Path+" frees "+quantity.Bytes(drop.FreesBytes))
	}
	return strings.TrimPrefix(strings.Join(details, "; "), "; ")
}

// writeRow puts the details on a line of their own if they do not fit.
func writeRow(w io.Writer, bytes int64, name, details string) {
	const indent = "               "
	line := fmt.Sprintf("  %9s  %s", quantity.Bytes(bytes), text.Printable(name))
	switch details = text.Printable(details); {
	case details == "":
		fmt.Fprintln(w, line)
	case len(line)+len(": ")+len(details) <= width:
		fmt.Fprintf(w, "%s: %s\n", line, details)
	default:
		fmt.Fprintln(w, line)
		writeIndented(w, indent, indent, details)
	}
}

func layersOfLargestOwner(v query.View) (all []query.LayerSum, where string) {
	isOwn, where := largestOwner(v)
	return v.Where(func(e *query.Entry) bool { return isOwn(e.Process, e.Device) }).ByLayer(), where
}

func writeLayers(w io.Writer, when string, held query.Holders) {
	all, where := layersOfLargestOwner(held.View)
	if len(all) == 0 {
		return
	}
	fmt.Fprintf(w, "\nLargest layers %s%s:\n", when, where)
	for _, l := range all[:min(len(all), long.layers)] {
		writeRow(w, l.Bytes, LayerName(&l), LayerDetails(&l))
	}
	writeRest(w, len(all)-long.layers, "smaller layer")
}

// LayerName gives the path, the class and the number of repeats.
func LayerName(l *query.LayerSum) string {
	switch {
	case l.Count > 1:
		return fmt.Sprintf("%s (%d x %s)", l.Path, l.Count, cmp.Or(l.Class, quantity.Bytes(l.Bytes/int64(l.Count))))
	case l.Class != "":
		return l.Path + " (" + l.Class + ")"
	default:
		return l.Path
	}
}

// LayerDetails names the categories.
func LayerDetails(l *query.LayerSum) string {
	categories := slices.SortedFunc(maps.Keys(l.Categories), func(a, b string) int {
		return cmp.Or(cmp.Compare(l.Categories[b], l.Categories[a]), cmp.Compare(a, b))
	})
	if len(categories) == 1 {
		return categories[0]
	}
	for i, category := range categories {
		categories[i] += " " + quantity.Bytes(l.Categories[category])
	}
	return strings.Join(categories, ", ")
}

// largestOwner chooses the process and device with the most in use, because the ranks of a job would
// repeat each row. If there are others, it also returns words that say which it chose.
func largestOwner(v query.View) (isOwn func(*event.Process, *event.Device) bool, where string) {
	owners := query.GroupBy(v.Where(func(e *query.Entry) bool { return e.OnDevice() && (e.InUse.Objects > 0 || e.Holding != nil) }),
		func(e *query.Entry) query.Site { return query.Site{Process: e.Process, Device: e.Device} })
	var largest query.Site
	if len(owners) > 0 {
		largest = owners[0].Key
	}
	if len(owners) > 1 {
		where = fmt.Sprintf(", in process %d on device %s", largest.Process.PID, largest.Device.Label())
	}
	return func(p *event.Process, d *event.Device) bool { return p == largest.Process && d == largest.Device }, where
}
