package summary

import (
	"fmt"
	"io"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

const (
	prefix = "vramprof: "
	// height is that of a small terminal, and commandLines is how much of it Commands takes.
	height, commandLines = 24, 5
)

// least is what the first screen has even if that does not fit.
var least = length{findings: 1, advice: 1, frames: 2, holders: 1, stackFrames: 1, failures: 1, details: 1}

// additions are made in this order, each if the screen still fits.
var additions = []func(*length){
	func(l *length) { l.details = 2 },
	func(l *length) { l.frames = 3 },
	func(l *length) { l.advice = 2 },
	func(l *length) { l.frames = 5 },
	func(l *length) { l.parts = 2 },
	func(l *length) { l.stacks = max(l.stacks, 1) },
	func(l *length) { l.owners = 4 },
	func(l *length) { l.stacks = max(l.stacks, 2) },
	func(l *length) { l.holders = 2 },
	func(l *length) { l.gaps = true },
	func(l *length) { l.details = 3 },
	func(l *length) { l.parts = 3 },
	func(l *length) { l.stacks = screenRows },
	func(l *length) { l.end = true },
	func(l *length) { l.failures = 2 },
	func(l *length) { l.holders = 3 },
	func(l *length) { l.stackFrames = 3 },
}

// screen is what the first screen can show. It is worked out once, and then written at several lengths.
type screen struct {
	*report.Report
	answer *findings.Finding
	card   *card // nil if there was no GPU memory
	end    query.View
}

// Brief returns the lines that end a run. With Commands, they fit a terminal. Warnings come on top of that, so that they
// never change what is said of the program.
func Brief(r *report.Report) string {
	s := screen{Report: r, answer: r.Answer(), end: r.SumsAt(query.End)}
	s.card = cardOf(r, s.answer)
	room := least
	// If no finding points at a line, the largest stacks must.
	if s.answer == nil {
		room.stacks, room.parts = 2, 2
	} else if s.answer.Kind == findings.OOM && s.answer.Root.Stack == nil && BlamesOwnBlocks(s.answer) {
		room.stacks = 1
	}
	for _, add := range additions {
		more := room
		if add(&more); rowsOf(s.text(more))+commandLines <= height {
			room = more
		}
	}
	var b strings.Builder
	b.WriteString(s.text(room))
	writeWarnings(&b, r, prefix)
	return b.String()
}

func (s *screen) text(room length) string {
	var b strings.Builder
	writeEndings(&b, s.Report, prefix)
	writeFindings(&b, s.Report, prefix, room)
	if s.card != nil {
		if peak := s.Peak(); s.answer == nil && peak != nil {
			writeWrapped(&b, s.card.aboutPeak)
			s.card.writeRows(&b, room)
			writeAdvice(&b, peak.Advice, room)
		} else if s.answer == nil || s.answer.HostCauses == nil {
			s.card.writeRows(&b, room)
		}
		s.card.write(&b, room)
	}
	if s.HasMemory() && (s.card == nil || !s.card.failed) {
		s.writeEnd(&b, room)
	}
	if s.card == nil || room.end {
		writeHostEnd(&b, s.Report, room)
	}
	writeFailures(&b, s.Report, room)
	return b.String()
}

// writeEnd is brief, because the peak says more. A table of processes and devices takes its place if there are several.
func (s *screen) writeEnd(w io.Writer, room length) {
	processes, devices := s.end.Owners()
	if room.owners > 0 && (processes > 1 || devices > 1 || s.Status.Attached) {
		writeEnd(w, s.Report, "  ", s.end)
		writeOwners(w, s.Report, s.end, room)
		return
	}
	if processes <= 1 && (room.end || s.card == nil || s.Status.Attached) {
		writeEnd(w, s.Report, "  ", s.end)
	}
	pinned, enough := s.end.In(event.PinnedSpace), int64(muchPinned)
	if s.card == nil {
		enough = 1
	} else if room.end {
		enough = somePinned
	}
	if total := pinned.Totals(); total.Bytes() >= enough {
		writeWrapped(w, fmt.Sprintf("Pinned host memory at the end%s: %s.", pinned.Summed(), pinnedWords(pinned)))
	}
}

// pinnedWords names the owner of a cache, because a user who sees much pinned memory suspects a leak.
func pinnedWords(pinned query.View) string {
	words := quantity.Bytes(pinned.Totals().Used.Bytes) + " in use"
	for _, g := range query.GroupBy(pinned, func(e *query.Entry) allocators.ID { return e.Allocator }) {
		if g.Cached > 0 {
			words += fmt.Sprintf(", and %s free in %s's pinned cache", quantity.Bytes(g.Cached), g.Key.Name())
		}
	}
	return words
}

// So much pinned memory is worth a line always, or if there is room.
const muchPinned, somePinned = 128 << 20, 1 << 20

// writePeakAnswer writes what the full report says of the peak.
func writePeakAnswer(w io.Writer, p *findings.Peak) {
	if p == nil {
		return
	}
	writeWrapped(w, p.What)
	if p.What != "" && p.Stack != nil {
		writeInnermost(w, "The peak was reached at:", p.Stack)
	}
	writeAdvice(w, p.Advice, long)
}
