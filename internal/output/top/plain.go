package top

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
)

const (
	plainWidth  = 120
	plainStacks = 30
)

// plain returns the tables as text with no control sequences. One reading of a
// server says nothing of growth, so those columns are then left out.
func (m *model) plain() string {
	withGrowth := m.history.span() > 0
	lines := []string{m.title + ": " + m.now.state}
	if withGrowth {
		lines[0] += "; " + m.growthSpan()
	}
	lines = append(lines, m.now.warnings...)
	for _, note := range m.now.notes {
		lines = append(lines, "note: "+note)
	}
	for p := range panes {
		t := newTable(&m.history, p, plainWidth, withGrowth)
		lines = append(lines, "", t.heading(paneNames[p]))
		for i, r := range m.rows[p] {
			if p == stackPane && i == plainStacks {
				lines = append(lines, "and "+quantity.Count(int64(len(m.rows[p])-i), "smaller stack"))
				break
			}
			lines = append(lines, t.row("", r))
		}
	}
	if slices.ContainsFunc(m.holders.Paths, func(h jsonreport.HolderRow) bool { return h.HasVariable() }) {
		lines = slices.Concat(lines, []string{""}, m.holderLines(plainStacks))
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n") + "\n"
}
