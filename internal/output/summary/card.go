package summary

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
)

// card is the one device and moment that the first screen explains: the failure, or else the peak.
type card struct {
	failed bool
	// totals is a sentence that divides the whole device, and otherPeaks has the other devices.
	totals     string
	otherPeaks []string

	// aboutPeak is what to say of the peak if nothing is wrong.
	aboutPeak string

	used int64
	rows []row
	// readAt says when the holders were read, if that was at another moment.
	readAt string
	layers []query.LayerSum
	// layersOf says whose layers those are, if several processes have blocks.
	layersOf   string
	categories []string
	frozen     string
}

// screenRows is the most rows that the first screen has.
const screenRows = 3

// cardOf returns nil if no device had memory.
func cardOf(r *report.Report, answer *findings.Finding) *card {
	c := &card{failed: answer != nil && answer.Evidence.Split != nil}
	var held query.Holders
	var blocks, owners query.View
	if c.failed {
		c.totals, held = failureTotals(answer.Evidence.Split), r.HoldersAt(query.OOM)
		blocks = held.On(answer.Device).Where(func(e *query.Entry) bool { return e.Process == answer.Process })
		owners = blocks
	} else {
		peaks := highestPeaks(r)
		if len(peaks) == 0 {
			return nil
		}
		i := max(0, slices.IndexFunc(peaks, func(p query.DevicePeak) bool { return p.Device.Device == deviceToExplain(r, answer) }))
		c.totals, held = peakTotals(&peaks[i]), r.HoldersAt(query.Peak)
		blocks, owners = held.On(peaks[i].Device.Device), r.SumsAt(query.Peak).On(peaks[i].Device.Device)
		for _, p := range slices.Delete(peaks, i, i+1) {
			c.otherPeaks = append(c.otherPeaks, fmt.Sprintf("%s on device %s", quantity.Bytes(p.MostUsed.Used), p.Label()))
		}
	}
	if c.rows, _ = rowsFor(blocks, screenRows); len(c.rows) > 0 {
		c.readAt = holdersReadAt(held.ReadAt, c.rows)
	}
	c.layers, c.layersOf = layersOfLargestOwner(blocks)
	c.categories, c.frozen = categories(blocks), frozen(r, owners)
	c.used = blocks.Totals().Used.Bytes
	if answer == nil && r.Peak() != nil {
		if c.aboutPeak = r.Peak().What; c.aboutPeak == "" {
			c.aboutPeak = commonSize(blocks)
		}
	}
	return c
}

func deviceToExplain(r *report.Report, answer *findings.Finding) *event.Device {
	if answer != nil && answer.Device != nil {
		return answer.Device
	}
	if peak := r.Peak(); peak != nil {
		return peak.Device
	}
	return nil
}

func (c *card) writeRows(w io.Writer, room length) {
	if room.stacks == 0 || len(c.rows) == 0 {
		return
	}
	when := "peak"
	if c.failed {
		when = "failure"
	}
	rows := c.rows[:min(len(c.rows), room.stacks)]
	if slices.ContainsFunc(rows, func(r row) bool { return r.Holder != "" }) {
		when += c.readAt
	}
	fmt.Fprintf(w, "Largest stacks at the %s:\n", when)
	for i, row := range rows {
		if i > 0 {
			room.parts = 0
		}
		if row.Bytes >= c.rows[0].Bytes/negligible {
			row.write(w, room)
		}
	}
}

// minorLayers is the share of the memory in use, as a divisor, below which the layers are not worth a mention.
const minorLayers = 20

func (c *card) write(w io.Writer, room length) {
	if room.gaps {
		fmt.Fprintln(w)
	}
	writeIndented(w, "", "  ", c.totals)
	if c.categories != nil {
		writeList(w, "By category:", c.categories, 1+room.details/3)
	}
	if room.details > 1 {
		writeWrapped(w, c.frozen)
	}
	var parts []string
	var inLayers int64
	for _, l := range TellingLayers(c.layers) {
		name := l.Path
		// A number alone would be hard to tell from the size after it.
		if strings.Trim(name, "0123456789") == "" {
			name = LayerName(&l)
		}
		parts, inLayers = append(parts, name+" "+quantity.Bytes(l.Bytes)), inLayers+l.Bytes
	}
	if parts != nil && room.details > 1 && inLayers >= c.used/minorLayers {
		writeList(w, "By layer"+c.layersOf+":", parts, room.details-1)
	}
	if c.otherPeaks != nil {
		writeList(w, "Other peaks:", c.otherPeaks, 1)
	}
}

// writeList writes as many of the first parts as fit in some lines. It never breaks a line inside a part.
func writeList(w io.Writer, title string, parts []string, lines int) {
	line := "  " + title
	for i, part := range parts {
		part = text.Printable(part)
		// The last line keeps room for the mark that there are more.
		ending := ""
		if i+1 < len(parts) {
			if part += ","; lines == 1 {
				ending = " ..."
			}
		}
		switch {
		case i == 0 || fits(line+" "+part+ending):
			line += " " + part
		case lines > 1:
			fmt.Fprintln(w, line)
			line, lines = "  "+part, lines-1
		default:
			fmt.Fprintln(w, line+" ...")
			return
		}
	}
	fmt.Fprintln(w, line)
}
