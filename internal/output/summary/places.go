package summary

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// writeLargest writes the GPU memory of a moment by category and by row, and then some tables of the same moment.
func writeLargest(w io.Writer, when string, held query.Holders, tables ...func(io.Writer, string, query.Holders)) {
	// The tables are worked out first, so that a large job's view can be freed before the rows copy its blocks.
	var after strings.Builder
	for _, write := range tables {
		write(&after, when, held)
	}
	writeStacks(w, when, held.ReadAt, held.Where(func(e *query.Entry) bool { return e.OnDevice() && e.State() == snapshot.StateUsed }))
	fmt.Fprint(w, after.String())
}

func writeStacks(w io.Writer, when string, readAt map[*event.Process]time.Duration, blocks query.View) {
	if blocks.Totals().Used.Objects == 0 {
		return
	}
	rows, rest := rowsFor(blocks, long.stacks)
	fmt.Fprintf(w, "\nLargest stacks %s%s:\n", when, holdersReadAt(readAt, rows))
	if parts := categories(blocks); parts != nil {
		writeWrapped(w, "By category"+blocks.Blocks().Summed()+": "+strings.Join(parts, ", "))
	}
	writeRows(w, rows, rest)
}

// holdersReadAt returns words for a title, if the rows name holders that come from another moment.
func holdersReadAt(readAt map[*event.Process]time.Duration, rows []row) string {
	for _, r := range rows {
		if at, borrowed := readAt[r.Blocks[0].Process]; borrowed && r.Holder != "" {
			return ", with holders as read " + quantity.Duration(at) + " into the run"
		}
	}
	return ""
}

// categories returns nothing if the rules know none of the stacks.
func categories(v query.View) (parts []string) {
	groups := v.ByCategory()
	for _, g := range groups {
		if len(groups) > 1 || g.Key != stacks.Other {
			parts = append(parts, g.Key+" "+quantity.Bytes(g.Used.Bytes))
		}
	}
	return parts
}

// frozen gives the size of the gradients if a model is trained with most of its parameters frozen. The categories
// do not show that, because the peak usually comes before the first gradient.
func frozen(r *report.Report, blocks query.View) string {
	owners := query.GroupBy(blocks, func(e *query.Entry) *event.Process { return e.Process })
	if len(owners) == 0 {
		return ""
	}
	trained, all := r.TrainedParameters(owners[0].Key)
	if trained == 0 || 3*trained > all {
		return ""
	}
	sentence := "Most parameters are frozen, so the gradients are only " + quantity.Bytes(trained)
	if len(owners) > 1 {
		sentence += fmt.Sprint(" in process ", owners[0].Key.PID)
	}
	return sentence + "."
}

// writePlaces lists the places that have the most in use.
func writePlaces(w io.Writer, v query.View, limit int) {
	rows, rest := rowsFor(v, limit)
	writeRows(w, rows, rest)
}

func writeRows(w io.Writer, rows []row, rest int64) {
	for _, r := range rows {
		r.write(w, long)
	}
	if rest > 0 {
		fmt.Fprintf(w, "  and %s in smaller places\n", quantity.Bytes(rest))
	}
}

func writeOps(w io.Writer, blocks query.View) {
	type key struct{ op, category string }
	blocks = blocks.Where(func(e *query.Entry) bool { return e.Path.Op != "" })
	groups := query.GroupBy(blocks, func(e *query.Entry) key { return key{e.Path.Op, e.Path.Category} })
	if len(groups) > 0 {
		fmt.Fprintf(w, "\nLargest ops at the peak%s:\n", blocks.Summed())
	}
	for _, g := range groups[:min(len(groups), long.stacks)] {
		fmt.Fprintf(w, "  %9s  %s (%s)\n", quantity.Bytes(g.Used.Bytes), text.Printable(g.Key.op), g.Key.category)
	}
}

const maxSizes, maxPinnedPlaces = 4, 3

// commonSize says so if blocks of one size are nearly all of the peak.
func commonSize(v query.View) string {
	groups, total := v.BySize(), v.Totals().Used.Bytes
	if len(groups) < 2 || groups[0].Used.Objects < 2 || 4*groups[0].Used.Bytes < 3*total {
		return ""
	}
	return fmt.Sprintf("%d%% of the peak is %s of %s each.", 100*groups[0].Used.Bytes/max(total, 1),
		quantity.Count(groups[0].Used.Objects, "block"), quantity.Bytes(int64(groups[0].Key)))
}

// writeSizes shows whether a few blocks of one size explain the peak.
func writeSizes(w io.Writer, blocks query.View) {
	groups, total := blocks.BySize(), blocks.Totals().Bytes()
	if len(groups) > 0 {
		fmt.Fprintf(w, "\nLargest sizes at the peak%s:\n", blocks.Summed())
	}
	for _, g := range groups[:min(len(groups), maxSizes)] {
		fmt.Fprintf(w, "  %3d%%  %s of %s\n", 100*g.Used.Bytes/max(total, 1), quantity.Count(g.Used.Objects, "block"), quantity.Bytes(int64(g.Key)))
	}
}

func writePinned(w io.Writer, pinned query.View) {
	if len(pinned) > 0 {
		fmt.Fprint(w, "\nPinned host memory at the end:\n")
		writePlaces(w, pinned, maxPinnedPlaces)
	}
}

func writeObjects(w io.Writer, objects query.View) {
	var counts []string
	for _, g := range query.GroupBy(objects, func(e *query.Entry) event.Class { return e.Class }) {
		if g.Used.Objects > 0 {
			counts = append(counts, quantity.Count(g.Used.Objects, g.Key.Noun()))
		}
	}
	if len(counts) > 0 {
		fmt.Fprintf(w, "\nObjects at the end%s: %s\n", objects.Summed(), strings.Join(counts, ", "))
	}
}
