package top

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/vramprof/vramprof/internal/base/text"
)

// model is the state of the view.
type model struct {
	title   string
	now     *reading
	history history
	// problem is why the last read failed, if it did.
	problem error
	rows    [panes][]*row

	width, height int
	focus         pane
	// cursor has the key of a row, so that it stays with it as rows move. Nil is the first.
	cursor [panes]any
	// chosen has the device and the process that the tables below are limited to.
	chosen [panes]any
	order  int
	filter string
	typing bool
	marked bool // the user has set the baseline
	// page returns the lines that replace the tables. It is nil while the tables are shown.
	page   func() []string
	scroll int
	// message is the result of the last key.
	message string

	readHolders   func() holders
	holders       holders
	awaitsHolders bool
}

func newModel(title string, readings []*reading) *model {
	m := &model{title: text.Printable(title), focus: stackPane, width: 80, height: 24}
	m.take(update{readings: readings})
	return m
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case update:
		m.take(msg)
	case holders:
		m.holders, m.awaitsHolders = msg, false
	case tea.WindowSizeMsg:
		// A terminal that has not been given a size reports none.
		if msg.Width > 0 && msg.Height > 0 {
			m.width, m.height = msg.Width, msg.Height
		}
	case tea.PasteMsg:
		if m.typing {
			m.setFilter(m.filter + msg.Content)
		}
	case tea.KeyPressMsg:
		return m, m.press(msg)
	}
	return m, nil
}

func (m *model) take(u update) {
	m.problem = u.err
	for _, r := range u.readings {
		if m.now == nil || r.isFirst {
			m.history.restart(r)
			m.marked = false
		} else {
			m.history.add(r)
		}
		m.now = r
	}
	m.refresh()
}

// refresh makes the rows. The devices are never filtered, so that their totals
// always mean the same.
func (m *model) refresh() {
	m.rows[devicePane] = m.history.devices(m.now.models)
	m.rows[processPane] = m.history.processes(m.shownIn(processPane), orders[m.order])
	m.rows[stackPane] = m.history.stacks(m.shownIn(stackPane), orders[m.order])
}

func (m *model) shownIn(p pane) func(site, *stack) bool {
	matches := matcher(m.filter)
	return func(h site, s *stack) bool {
		return (m.chosen[devicePane] == nil || m.chosen[devicePane] == h.device) &&
			(p == processPane || m.chosen[processPane] == nil || m.chosen[processPane] == h.process) && matches(h, s)
	}
}

// position returns the index of the row under a pane's cursor.
func (m *model) position(p pane) int {
	return max(slices.IndexFunc(m.rows[p], func(r *row) bool { return r.key == m.cursor[p] }), 0)
}
