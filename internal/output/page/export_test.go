package page

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/report"
)

// Tab lets tests outside this package read the page in a browser.
type Tab struct{ tab *tab }

// OpenTab opens the view by stack.
func OpenTab(t *testing.T, r *report.Report) Tab {
	p := open(t, r)
	p.view("stacks")
	return Tab{p}
}

// Choose presses the button of a moment.
func (t Tab) Choose(moment string) { t.tab.choose(moment) }

// Select selects the growth between two times, from tick to tick.
func (t Tab) Select(from, to time.Duration) {
	t.tab.visit(fmt.Sprintf("%s#selection=%dns..%dns&snap=off", t.tab.url, from, to))
}

// Lines returns the bytes in each row of the table.
func (t Tab) Lines() map[string]int64 {
	lines := map[string]int64{}
	for _, row := range t.tab.table() {
		lines[row.Line] = row.Bytes
	}
	return lines
}

// Bar returns the parts of a device's bar.
func (t Tab) Bar(position int) map[string]int64 {
	return t.tab.legend(barOf(position))
}

// Timeline returns the used bytes by category in each column of the data that the page's script adds up.
func Timeline(r *report.Report) map[time.Duration]map[string]int64 {
	d, sums := newSurvey(r).document(fullBudget), map[time.Duration]map[string]int64{}
	for _, t := range d.Times {
		sums[t] = map[string]int64{}
	}
	for _, row := range d.Rows {
		column := int64(0)
		for v := range slices.Chunk(row.Changes, 4) {
			column += v[0]
			for _, t := range d.Times[column:] {
				if row.State == "used" && row.Space == "device" {
					sums[t][d.Stacks[row.Stack].Category] += v[1]*row.Size + v[2]
				}
			}
		}
	}
	return sums
}
