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

func OpenTab(t *testing.T, r *report.Report) Tab { return Tab{open(t, r)} }

// Choose presses the button of a moment.
func (t Tab) Choose(moment string) { t.tab.choose(moment) }

// Drag selects a range of the timeline, given as shares of its width, and returns the times that it snapped to.
func (t Tab) Drag(from, to float64) (start, end time.Duration) {
	t.tab.drag(from, to)
	times := t.tab.numbers("#selection")
	return time.Duration(times[0]), time.Duration(times[len(times)-1])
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
	return t.tab.legend(fmt.Sprintf(".device:nth-child(%d)", position+1))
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
