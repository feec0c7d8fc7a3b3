package top

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/summary"
)

const (
	holdersRoute = "/holders.json"
	// holdersTimeout is longer than a server spends on its walks.
	holdersTimeout = time.Minute
)

// holders is the outcome of one request for them. A walk is expensive, so top asks only when the user does.
type holders struct {
	jsonreport.HolderList
	err error
}

func (s *server) readHolders(ctx context.Context) (h holders) {
	h.err = s.get(ctx, holdersRoute+s.query, holdersTimeout, func(body io.Reader) error {
		if json.NewDecoder(io.LimitReader(body, maxAnswer)).Decode(&h.HolderList) != nil {
			return errors.New("its answer is not a list of holders")
		}
		return nil
	})
	return h
}

func (f *recordingFile) readHolders(context.Context) holders {
	j, err := query.Open([]string{f.path})
	if err != nil {
		return holders{err: err}
	}
	if !j.HasFile(query.HoldersProfile) {
		return holders{err: errors.New("the recording has none; they need a Python program, and a run without --no-holders")}
	}
	// As in the tables, a process that has ended holds nothing while others run on.
	at := query.End
	if slices.ContainsFunc(j.Recordings, func(r *recording.Recording) bool { return !r.Complete }) {
		at = query.Moment(j.Duration())
	}
	held := j.HoldersAt(at)
	return holders{HolderList: *jsonreport.ListOf(held.Largest(), held.Notes)}
}

// showHolders opens their page, and reads them again.
func (m *model) showHolders() tea.Cmd {
	if m.page, m.scroll = m.holdersPage, 0; m.awaitsHolders {
		return nil
	}
	m.awaitsHolders = true
	return func() tea.Msg { return m.readHolders() }
}

func (m *model) holdersPage() []string {
	switch {
	case m.awaitsHolders:
		return []string{"", "Reading the holders…"}
	case m.holders.err != nil:
		return append([]string{""}, m.wrap("There are no holders: "+text.Printable(m.holders.err.Error()))...)
	}
	lines := m.holderLines(len(m.holders.Paths))
	lines[0] = bold.Styled(lines[0])
	return slices.Concat([]string{""}, lines, []string{"", faint.Styled("Press h to read them again.")})
}

// holderLines returns a heading and at most so many holders, of the chosen device and process.
func (m *model) holderLines(most int) []string {
	const row = "%9s %8s %6s  %s"
	lines := []string{fmt.Sprintf(row, "BYTES", "PID", "DEVICE", "HOLDER")}
	d, hasDevice := m.chosen[devicePane].(device)
	p, hasProcess := m.chosen[processPane].(process)
	for _, h := range m.holders.Paths[:min(len(m.holders.Paths), most)] {
		if hasDevice && (h.Owner.Device != d.index || h.Host != d.host) || hasProcess && (h.PID != p.PID || h.Host != p.Host) {
			continue
		}
		lines = append(lines, m.breakUp(text.Printable(fmt.Sprintf(row, quantity.Bytes(h.Bytes), fmt.Sprint(h.PID), h.Owner.Device, h.Path)))...)
		margin := fmt.Sprintf(row, "", "", "", "  ")
		for line := range strings.Lines(ansi.Wrap(text.Printable(summary.HolderDetails(&h.Holder)), max(m.width-len(margin), cellWidth), "")) {
			lines = append(lines, margin+strings.TrimSpace(line))
		}
	}
	if more := len(m.holders.Paths) - most; more > 0 {
		lines = append(lines, "and "+quantity.Count(int64(more), "smaller holder"))
	}
	for _, note := range m.holders.Notes {
		lines = append(lines, m.wrap("note: "+text.Printable(note))...)
	}
	return lines
}
