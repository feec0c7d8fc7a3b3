package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
)

// stackPage shows one stack in full, and the processes that have memory from it.
func (m *model) stackPage(s *stack) []string {
	shown := m.shownIn(stackPane)
	keep := func(h site, other *stack) bool { return h.stack == s.key && shown(h, other) }
	t := newTable(&m.history, stackPane, m.width, true)
	lines := []string{""}
	total := &row{history: []int64{0}}
	if rows := m.history.stacks(keep, byName); len(rows) > 0 {
		total = rows[0]
	}
	held := humanize.Comma(total.bytes()) + " bytes"
	if total.Used.Objects > 0 {
		held += fmt.Sprintf(" in %s, of %s on average", quantity.Count(total.Used.Objects, "block"), quantity.Bytes(total.bytes()/total.Used.Objects))
	}
	var labels []string
	for _, l := range s.labels() {
		if l[1] != "" {
			labels = append(labels, l[0]+"="+text.Printable(l[1]))
		}
	}
	lines = append(lines, m.wrap(held, strings.Join(labels, " "))...)

	lines = append(lines, "", bold.Styled(t.heading("  PROCESS")))
	processes := m.history.processes(keep, orders[m.order])
	room := max(m.height/6, 1)
	for _, r := range processes[:min(len(processes), room)] {
		lines = append(lines, t.row("  ", r))
	}
	if more := len(processes) - room; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}

	lines = append(lines, "", bold.Styled("  FRAMES, innermost first"))
	return append(lines, m.frameLines(s)...)
}

// frameLines cuts nothing off, since this is where a long name can be read.
func (m *model) frameLines(s *stack) []string {
	var lines []string
	for _, frame := range s.Frames() {
		name, place := "  "+text.Printable(frame.Function), text.Printable(frame.File)
		if place != "" && frame.Line > 0 {
			place += fmt.Sprint(":", frame.Line)
		}
		lines = append(lines, m.breakUp(name)...)
		if place == "" || len(m.breakUp(name+gutter+place)) == 1 {
			lines[len(lines)-1] += gutter + faint.Styled(place)
			continue
		}
		for _, line := range m.breakUp("      " + place) {
			lines = append(lines, faint.Styled(line))
		}
	}
	return lines
}

func (m *model) helpPage() []string {
	var lines []string
	if all := slices.Concat(m.warnings(), m.now.notes); len(all) > 0 {
		lines = append([]string{"", bold.Styled("WARNINGS AND NOTES")}, m.wrap(all...)...)
	}
	lines = append(lines, "", bold.Styled("KEYS"))
	for _, key := range keyHelp {
		lines = append(lines, fit(key[0], cellWidth)+key[1])
	}
	return slices.Concat(lines, []string{"", bold.Styled("COLUMNS")}, m.wrap(
		"BYTES is the sum of USED, CACHED, the CUDA context and memory from before an attach.",
		"GROWTH and TREND run from the baseline to now. Each trend has its own scale."))
}
