package top

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/base/quantity"
)

// pane is one of the three tables.
type pane int

const (
	devicePane pane = iota
	processPane
	stackPane
	panes
)

var paneNames = [panes]string{"DEVICE", "PROCESS", "STACK"}

type column struct {
	heading string
	cell    func(*row) string
	// optional columns are hidden in a narrow terminal.
	optional bool
}

const (
	cellWidth = 10
	// fullWidth is the smallest width that has room for all columns.
	fullWidth = 72
)

var (
	totalColumns = []column{
		{"USED", func(r *row) string { return quantity.Bytes(r.Used.Bytes) }, true},
		{"CACHED", func(r *row) string { return quantity.Bytes(r.Cached) }, true},
		bytesColumn,
	}
	bytesColumn  = column{"BYTES", func(r *row) string { return quantity.Bytes(r.bytes()) }, false}
	growthColumn = column{"GROWTH", growth, false}
	paneColumns  = [panes][]column{totalColumns, totalColumns, {{"BLOCKS", blocks, true}, bytesColumn}}
)

func blocks(r *row) string {
	if r.Used.Objects == 0 && r.bytes() != 0 {
		return "-" // a cache or the context has no blocks
	}
	return humanize.Comma(r.Used.Objects)
}

// growth shows a dash for a row that has changed, but only in memory that does not count as growth.
func growth(r *row) string {
	switch {
	case r.growth != 0:
		return quantity.Signed(r.growth)
	case r.bytes() != r.history[0]:
		return "-"
	default:
		return "0"
	}
}

// table lays rows out in a width: the name, the numbers and the trend.
type table struct {
	history               *history
	columns               []column
	nameWidth, trendWidth int
}

func newTable(h *history, p pane, width int, withGrowth bool) table {
	t := table{history: h}
	for _, c := range paneColumns[p] {
		if !c.optional || width >= fullWidth {
			t.columns = append(t.columns, c)
		}
	}
	if withGrowth {
		t.columns, t.trendWidth = append(t.columns, growthColumn), min(max(width/8, len("TREND")), maxMoments/2)
		width -= len(gutter) + t.trendWidth
	}
	t.nameWidth = max(width-cellWidth*len(t.columns), cellWidth)
	return t
}

const gutter = "  "

func (t table) heading(name string) string {
	return t.line(name, func(c column) string { return c.heading }, "TREND")
}

func (t table) row(mark string, r *row) string {
	return t.line(mark+r.name, func(c column) string { return c.cell(r) }, t.history.sparkline(r.history, t.trendWidth))
}

func (t table) line(name string, cell func(column) string, trend string) string {
	var b strings.Builder
	b.WriteString(fit(name, t.nameWidth))
	for _, c := range t.columns {
		fmt.Fprintf(&b, " %*s", cellWidth-1, cell(c))
	}
	if t.trendWidth > 0 {
		b.WriteString(gutter + fit(trend, t.trendWidth))
	}
	return b.String()
}

// fit cuts or pads text to a number of the terminal's cells.
func fit(text string, width int) string {
	text = ansi.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}
