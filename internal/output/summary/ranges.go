package summary

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

func hasRanges(r *report.Report) bool {
	return slices.ContainsFunc(r.Accounts, func(a snapshot.Sample) bool { return a.Labels.Get(event.RangeLabel) != "" })
}

// writeRanges lists blocks by the named range that allocated them. It writes nothing if there is no such range.
func writeRanges(w io.Writer, when string, blocks query.View) {
	rangeOf := func(e *query.Entry) string { return e.Labels.Get(event.RangeLabel) }
	if !slices.ContainsFunc(blocks, func(e query.Entry) bool { return rangeOf(&e) != "" }) {
		return
	}
	groups := query.GroupBy(blocks, rangeOf)
	fmt.Fprintf(w, "\nLargest ranges %s%s:\n", when, blocks.Summed())
	for _, g := range groups[:min(len(groups), long.layers)] {
		writeRow(w, g.Used.Bytes, cmp.Or(g.Key, "[no range]"), quantity.Count(g.Used.Objects, "block"))
	}
	writeRest(w, len(groups)-long.layers, "smaller range")
}
