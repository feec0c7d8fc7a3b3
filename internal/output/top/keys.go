package top

import (
	"math"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/vramprof/vramprof/internal/base/text"
)

var keyHelp = [][2]string{
	{"↑ ↓ j k", "Move; also PgUp, PgDn, Home and End"},
	{"tab", "Go to the next table"},
	{"enter", "Open a stack, or show only one device or process"},
	{"s", "Sort by bytes, growth, blocks or name"},
	{"/", "Filter by words in frames, files, labels and processes"},
	{"esc", "Go back, or clear the filter and the chosen device or process"},
	{"h", "Show the Python variables that hold the memory"},
	{"b", "Measure growth and trend from now on (set the baseline)"},
	{"w", "Save the whole profile in the current folder"},
	{"q", "Quit"},
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.message = ""
	switch name := key.String(); {
	case name == "ctrl+c", name == "q" && !m.typing:
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.typing:
		m.edit(key)
	case name == "h":
		return m.showHolders()
	default:
		m.act(name)
	}
	return nil
}

func (m *model) act(key string) {
	const far = math.MaxInt32
	switch key {
	case "up", "k":
		m.move(-1)
	case "down", "j":
		m.move(1)
	case "pgup":
		m.move(-m.pageLength())
	case "pgdown", "space":
		m.move(m.pageLength())
	case "home", "g":
		m.move(-far)
	case "end", "G":
		m.move(far)
	case "b":
		m.history.restart(m.now)
		m.marked = true
		m.refresh()
	case "w":
		m.saveProfile()
	case "?":
		m.page, m.scroll = m.helpPage, 0
	case "esc":
		m.back()
	default:
		if m.page == nil {
			m.actOnTables(key)
		}
	}
}

func (m *model) actOnTables(key string) {
	switch key {
	case "tab":
		m.focus = (m.focus + 1) % panes
	case "shift+tab":
		m.focus = (m.focus + panes - 1) % panes
	case "enter":
		m.choose()
	case "s":
		m.order, m.cursor = (m.order+1)%len(orders), [panes]any{}
		m.refresh()
	case "/":
		m.typing = true
	}
}

func (m *model) edit(key tea.KeyPressMsg) {
	switch key.String() {
	case "enter":
		m.typing = false
	case "esc":
		m.typing = false
		m.setFilter("")
	case "ctrl+u":
		m.setFilter("")
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(m.filter)
		m.setFilter(m.filter[:len(m.filter)-size])
	default:
		m.setFilter(m.filter + key.Text)
	}
}

func (m *model) setFilter(filter string) {
	m.filter = text.Printable(filter)
	m.refresh()
}

func (m *model) move(by int) {
	if m.page != nil {
		m.scroll = max(min(m.scroll+by, len(m.page())-m.bodyHeight()), 0)
	} else if rows := m.rows[m.focus]; len(rows) > 0 {
		m.cursor[m.focus] = rows[min(max(m.position(m.focus)+by, 0), len(rows)-1)].key
	}
}

func (m *model) pageLength() int {
	if m.page != nil {
		return max(m.bodyHeight()-1, 1)
	}
	return max(m.paneHeights()[m.focus], 1)
}

func (m *model) choose() {
	if len(m.rows[m.focus]) == 0 {
		return
	}
	r := m.rows[m.focus][m.position(m.focus)]
	switch m.cursor[m.focus] = r.key; {
	case m.focus == stackPane:
		m.page, m.scroll = func() []string { return m.stackPage(r.stack) }, 0
	case m.chosen[m.focus] == r.key:
		m.chosen[m.focus] = nil
	default:
		// The process that was chosen before may not be on this device.
		m.chosen[processPane] = nil
		m.chosen[m.focus] = r.key
	}
	m.refresh()
}

func (m *model) back() {
	if m.page != nil {
		m.page = nil
		return
	}
	m.chosen = [panes]any{}
	m.setFilter("")
}

func (m *model) saveProfile() {
	name, err := save(m.now.profile(), time.Now())
	if m.message = "Saved " + name; err != nil {
		m.message = "Cannot save: " + text.Printable(err.Error())
	}
}
