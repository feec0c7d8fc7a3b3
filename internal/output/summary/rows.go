package summary

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// row is a query.Row in words. All that it says is true of nearly all of its bytes.
type row struct {
	query.Row
	heading string
	// frames has the frames that the row's stacks share, the innermost first. If they part ways after those, callers says so.
	frames  []string
	callers string
	// through is the library's function that allocated, if there is only one.
	through string
	// distinct is the position of the first frame that differs from a sibling's, or 0.
	distinct int
	// parts divides a row of the line that has most of the memory.
	parts []part
}

type part struct {
	name  string
	bytes int64
}

// rowsFor returns the largest rows of a view, and the bytes in none of them.
func rowsFor(v query.View, limit int) (all []row, rest int64) {
	found, rest := v.Rows(limit)
	lines := query.GroupBy(v.Blocks(), func(e *query.Entry) stacks.Key { return e.Path.OwnLine() })
	for _, r := range found {
		worded := row{Row: r, heading: headingOf(&r)}
		worded.findFrames()
		if line := r.Stacks[0].Key.OwnLine(); line != 0 && line == lines[0].Key && 2*lines[0].Used.Bytes > v.Totals().Used.Bytes {
			worded.parts = partsOf(&r)
		}
		all = append(all, worded)
	}
	return all, rest
}

func headingOf(r *query.Row) string {
	heading := r.String()
	if category := r.Stacks[0].Key.Category; category != stacks.Other && category != "" {
		heading += ", " + category
	}
	return heading + r.Blocks.Summed()
}

// allFrames is more frames than a reader wants.
const allFrames = 64

func (r *row) findFrames() {
	largest := r.Stacks[0].Key
	r.frames, r.through = ownLines(largest, allFrames), largest.Through("  ")
	// sharing has the bytes of the stacks that share exactly so many frames with the largest.
	sharing, sameThrough := make([]int64, len(r.frames)+1), int64(0)
	shared := onceForAlike(func(s *stacks.Stack) int { return commonLength(r.frames, s) })
	through := onceForAlike(func(s *stacks.Stack) string { return s.Through("  ") })
	for _, g := range r.Stacks {
		sharing[shared(g.Key)] += g.Used.Bytes
		if through(g.Key) == r.through {
			sameThrough += g.Used.Bytes
		}
	}
	if !query.NearlyAll(sameThrough, r.Bytes) {
		r.through = ""
	}
	bytes := r.Bytes
	for n := range r.frames {
		if bytes -= sharing[n]; n > 0 && !query.NearlyAll(bytes, r.Bytes) {
			r.frames, r.callers = r.frames[:n], "(from several callers)"
			break
		}
	}
	if r.Sibling != nil {
		if n := commonLength(r.frames, r.Sibling); n < len(r.frames) {
			r.distinct = n
		}
	}
}

// onceForAlike describes only the first of the stacks that look the same, as those of a job's ranks do.
func onceForAlike[T any](describe func(*stacks.Stack) T) func(*stacks.Stack) T {
	known := map[stacks.Key]T{}
	return func(s *stacks.Stack) T {
		key := s.KeyOfFrames()
		description, isKnown := known[key]
		if !isKnown {
			description = describe(s)
			known[key] = description
		}
		return description
	}
}

// commonLength returns how many of some frames a stack begins with.
func commonLength(frames []string, s *stacks.Stack) (n int) {
	for line := range eachOwnLine(s, allFrames) {
		if n == len(frames) || line != frames[n] {
			break
		}
		n++
	}
	return n
}

// partsOf divides a row by layer, or else by op, or else by the library's function. It takes the first that names most of the row.
func partsOf(r *query.Row) []part {
	var layers []part
	for _, l := range TellingLayers(r.Blocks.AsOneOwner().ByLayer()) {
		layers = append(layers, part{"in " + LayerName(&l), l.Bytes})
	}
	by := func(nameOf func(*stacks.Stack) string) (parts []part) {
		for _, g := range query.GroupBy(r.Blocks, func(e *query.Entry) string { return nameOf(e.Path) }) {
			if g.Key != "" {
				parts = append(parts, part{g.Key, g.Used.Bytes})
			}
		}
		return parts
	}
	for i, parts := range [][]part{
		layers,
		by(func(s *stacks.Stack) string { return unlessEmpty("in op ", s.Op) }),
		by(onceForAlike(func(s *stacks.Stack) string { return unlessEmpty("through ", s.Through("  ")) })),
	} {
		var bytes int64
		for _, p := range parts {
			bytes += p.bytes
		}
		// A single op or function is in the row's own frame already.
		if 2*bytes > r.Bytes && (len(parts) > 1 || i == 0) {
			return parts
		}
	}
	return nil
}

// TellingLayers returns nothing if the only layer is the whole model.
func TellingLayers(all []query.LayerSum) []query.LayerSum {
	if len(all) == 1 && all[0].IsOutermost() {
		return nil
	}
	return all
}

func unlessEmpty(before, name string) string {
	if name == "" {
		return ""
	}
	return before + name
}

// lines returns about so many frames. The frame that tells the row from its sibling is always one of them.
func (r *row) lines(room length) []string {
	lines := slices.Clone(r.frames[:min(len(r.frames), room.stackFrames)])
	if r.callers == "" && r.distinct == 0 {
		lines = ownLines(r.Stacks[0].Key, room.stackFrames)
	}
	if r.distinct >= len(lines) && r.distinct > 0 {
		lines = append(lines, "called from "+r.frames[r.distinct])
	}
	if last := len(lines) - 1; last > 0 && strings.HasSuffix(lines[last], stacks.BackwardPass) {
		lines = lines[:last]
	}
	if r.callers != "" && room.stackFrames > len(r.frames) {
		lines = append(lines, r.callers)
	}
	return withThrough(lines, r.through, room)
}

// minorPart is the share of a row, as a divisor, below which the first screen leaves a part out.
const minorPart = 12

func (r *row) write(w io.Writer, room length) {
	heading, lines := text.Printable(r.heading), r.lines(room)
	held := "held by " + text.Printable(r.Holder)
	if strings.HasPrefix(r.Holder, string(holders.Native)) {
		held = text.Printable(r.Holder)
	}
	if r.Holder != "" && fits("  "+heading+", "+held) {
		heading += ", " + held
	} else if r.Holder != "" {
		lines = append(lines, held)
	}
	if room != long && len(lines) == 1 && fits("  "+heading+": "+text.Printable(lines[0])) {
		fmt.Fprintf(w, "  %s: %s\n", heading, text.Printable(lines[0]))
	} else {
		fmt.Fprintf(w, "  %s\n", heading)
		writeLines(w, lines)
	}
	for _, p := range r.parts[:min(len(r.parts), room.parts)] {
		if p.bytes >= r.Bytes/minorPart || room == long {
			fmt.Fprintf(w, "    %9s %s\n", quantity.Bytes(p.bytes), text.Printable(p.name))
		}
	}
}
