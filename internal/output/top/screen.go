package top

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
)

// The terminal's own colours suit both light and dark themes.
var (
	bold         = ansi.Style{}.Bold()
	faint        = ansi.Style{}.Faint()
	selected     = ansi.Style{}.Reverse(true)
	warningStyle = ansi.Style{}.Bold().ForegroundColor(ansi.Red)
)

func (m *model) View() tea.View {
	view := tea.NewView(strings.Join(m.screen(), "\n"))
	view.AltScreen = true
	return view
}

func (m *model) screen() []string {
	body := make([]string, m.bodyHeight())
	if m.page != nil {
		page := m.page()
		copy(body, page[min(m.scroll, max(len(page)-len(body), 0)):])
	} else {
		copy(body, m.tables())
	}
	lines := slices.Concat(m.head(), body, []string{m.foot()})
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	return lines[:min(len(lines), m.height)]
}

func (m *model) bodyHeight() int { return max(m.height-len(m.head())-1, 0) }

// head is above every table and page, so that no warning can be scrolled away.
func (m *model) head() []string {
	state := m.now.state
	if m.problem != nil {
		state = "last read at " + m.now.at.Format("15:04:05")
	}
	state = ": " + state + "; " + m.growthSpan()
	title := m.title
	if excess := ansi.StringWidth(title) - max(m.width-len(state), m.width/4); excess > 0 {
		title = ansi.TruncateLeft(title, excess+1, "…")
	}
	lines := []string{bold.Styled(title) + state}
	for _, line := range m.shortWarnings() {
		lines = append(lines, warningStyle.Styled(line))
	}
	if restrictions := m.restrictions(); restrictions != "" {
		lines = append(lines, restrictions)
	}
	return lines
}

func (m *model) growthSpan() string {
	span := m.history.span()
	if span > interval {
		span = span.Round(interval)
	}
	if m.marked {
		return "growth in " + quantity.Duration(span) + " since the baseline"
	}
	return "growth over the last " + quantity.Duration(span)
}

func (m *model) warnings() []string {
	if m.problem == nil {
		return m.now.warnings
	}
	return append([]string{"not live, trying again: " + text.Printable(m.problem.Error())}, m.now.warnings...)
}

// shortWarnings returns the warnings in at most a sixth of the screen.
func (m *model) shortWarnings() []string {
	warnings, room := m.warnings(), max(m.height/6, 2)
	if lines := m.wrap(warnings...); len(lines) <= room {
		return lines
	}
	return append(slices.Clone(warnings[:min(len(warnings), room-1)]),
		"Press ? to read "+quantity.Count(int64(len(warnings)), "warning")+" in full")
}

func (m *model) wrap(paragraphs ...string) []string {
	var lines []string
	for _, paragraph := range paragraphs {
		// Only at spaces, since a flag or a path that is broken at a hyphen cannot be copied.
		line := ""
		for word := range strings.FieldsSeq(paragraph) {
			if line != "" && ansi.StringWidth(line+" "+word) > m.width {
				lines, line = append(lines, m.breakUp(line)...), " "
			}
			if line != "" {
				line += " "
			}
			line += word
		}
		lines = append(lines, m.breakUp(line)...)
	}
	return lines
}

func (m *model) breakUp(line string) []string {
	return strings.Split(ansi.Hardwrap(line, m.width, true), "\n")
}

func (m *model) restrictions() string {
	var parts []string
	if d, ok := m.chosen[devicePane].(device); ok {
		parts = append(parts, "device "+text.Printable(d.index))
	}
	if p, ok := m.chosen[processPane].(process); ok {
		parts = append(parts, "process "+text.Printable(fmt.Sprint(p.PID)))
	}
	if m.filter != "" {
		parts = append(parts, `what matches "`+m.filter+`"`)
	}
	if parts == nil {
		return ""
	}
	return "Only " + strings.Join(parts, ", ")
}

func (m *model) foot() string {
	switch {
	case m.typing:
		return "Filter: " + m.filter + selected.Styled(" ") + faint.Styled("  enter apply  esc clear")
	case m.message != "":
		return bold.Styled(m.message)
	case m.page != nil:
		return faint.Styled("↑↓ scroll  esc back  b baseline  w save  q quit")
	default:
		return faint.Styled("tab table  enter open  h holders  s sort  / filter  b baseline  ? help  q quit")
	}
}

// paneHeights returns how many rows each table has room for. The devices and
// the processes may each take a quarter, and the stacks have the rest.
func (m *model) paneHeights() (heights [panes]int) {
	room := m.bodyHeight() - int(panes)*(1+m.spacing())
	for _, p := range []pane{devicePane, processPane} {
		heights[p] = max(min(len(m.rows[p]), room/4), 1)
	}
	heights[stackPane] = max(room-heights[devicePane]-heights[processPane], 1)
	return heights
}

// spacing is the empty lines above a table, which are left out on a small screen.
func (m *model) spacing() int {
	const wantedStacks = 8
	needed := 2*int(panes) + len(m.rows[devicePane]) + len(m.rows[processPane]) + wantedStacks
	if m.bodyHeight() < min(needed, 32) {
		return 0
	}
	return 1
}

func (m *model) tables() []string {
	var lines []string
	for i, height := range m.paneHeights() {
		p, rows := pane(i), m.rows[i]
		t, position := newTable(&m.history, p, m.width, true), m.position(p)
		first := position / height * height
		last := min(first+height, len(rows))
		heading := "  " + paneNames[p]
		if len(rows) > height {
			heading += fmt.Sprintf(" %d-%d of %d", first+1, last, len(rows))
		}
		if p == stackPane {
			heading += ", by " + orders[m.order].name
		}
		lines = append(append(lines, make([]string, m.spacing())...), bold.Styled(t.heading(heading)))
		for n := first; n < last; n++ {
			switch {
			case p == m.focus && n == position:
				lines = append(lines, selected.Styled(t.row("> ", rows[n])))
			case rows[n].key == m.chosen[p]:
				lines = append(lines, bold.Styled(t.row("* ", rows[n])))
			default:
				lines = append(lines, t.row("  ", rows[n]))
			}
		}
		if len(rows) == 0 {
			lines = append(lines, "  none")
		}
	}
	return lines
}
