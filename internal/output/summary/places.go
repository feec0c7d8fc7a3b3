package summary

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// writeLargest takes blocks of one space.
func writeLargest(w io.Writer, title string, blocks query.View, room length) {
	if len(blocks) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	// If the rules know none of the stacks, the categories say nothing.
	if groups := blocks.ByCategory(); len(groups) > 1 || groups[0].Key != stacks.Other {
		var parts []string
		for _, g := range groups {
			parts = append(parts, g.Key+" "+quantity.Bytes(g.Used.Bytes))
		}
		writeWrapped(w, "By category: "+strings.Join(parts, ", "))
	}
	writePlaces(w, blocks, room)
}

// writePlaces lists the places that have the most in use.
func writePlaces(w io.Writer, v query.View, room length) {
	groups, members := v.ByPlace(), map[stacks.Key][]query.Group[*stacks.Stack]{}
	for _, g := range query.GroupBy(v.Blocks(), func(e *query.Entry) *stacks.Stack { return e.Path }) {
		place := g.Key.Place()
		members[place] = append(members[place], g)
	}
	for _, g := range groups[:min(len(groups), room.stacks)] {
		heading := g.Used.String()
		if category := g.Largest.Path.Category; category != stacks.Other {
			heading += ", " + category
		}
		var stack strings.Builder
		writeLines(&stack, placeLines(g, members[g.Key], room))
		if room.frames == 1 {
			fmt.Fprintf(w, "  %s: %s\n", heading, strings.TrimSpace(stack.String()))
		} else {
			fmt.Fprintf(w, "  %s\n%s", heading, &stack)
		}
	}
	if room == long {
		writeRest(w, len(groups)-room.stacks, "smaller place")
	}
}

// placeLines describes a place by its largest entry. One line of the user's can allocate through
// many parts of a library, so it says if other parts have more than a tenth of the place.
func placeLines(place query.Group[stacks.Key], members []query.Group[*stacks.Stack], room length) []string {
	lines := stackLines(place.Largest.Path, room)
	if len(lines) == 0 || !strings.Contains(lines[0], "(through ") {
		return lines
	}
	var others int64
	for _, g := range members {
		if !slices.Contains(stackLines(g.Key, room), lines[0]) {
			others += g.Used.Bytes
		}
	}
	if others > place.Used.Bytes/10 {
		lines[0] = strings.TrimSuffix(lines[0], ")") + " and others)"
	}
	return lines
}

// stackLines describes the innermost frames that are the user's own, or else the op.
func stackLines(stack *stacks.Stack, room length) []string {
	if stack.Op == "" || stack.Own() >= 0 {
		return stack.Lines(room.frames, "  ")
	}
	return []string{"op " + stack.Op}
}

func writeStack(w io.Writer, stack *stacks.Stack, room length) {
	writeLines(w, stackLines(stack, room))
}

func writeLines(w io.Writer, lines []string) {
	for _, line := range lines {
		fmt.Fprintf(w, "      %s\n", text.Printable(line))
	}
}

func writeOps(w io.Writer, blocks query.View, room length) {
	groups := query.GroupBy(blocks.Where(func(e *query.Entry) bool { return e.Path.Op != "" }), func(e *query.Entry) string { return e.Path.Op })
	if len(groups) > 0 {
		fmt.Fprint(w, "\nLargest ops at the peak:\n")
	}
	for _, g := range groups[:min(len(groups), room.stacks)] {
		fmt.Fprintf(w, "  %9s  %s (%s)\n", quantity.Bytes(g.Used.Bytes), text.Printable(g.Key), g.Largest.Path.Category)
	}
}

const maxSizes = 4

// writeCommonSize says so if blocks of one size are nearly all of the peak.
func writeCommonSize(w io.Writer, blocks query.View) {
	groups, total := blocks.BySize(), blocks.Totals().Bytes()
	if len(groups) > 1 && groups[0].Used.Objects > 1 && 4*groups[0].Used.Bytes >= 3*total {
		fmt.Fprintf(w, "  %d%% of the peak is %s of %s each.\n", 100*groups[0].Used.Bytes/max(total, 1),
			quantity.Count(groups[0].Used.Objects, "block"), quantity.Bytes(int64(groups[0].Key)))
	}
}

// writeSizes shows whether a few blocks of one size explain the peak.
func writeSizes(w io.Writer, blocks query.View) {
	groups, total := blocks.BySize(), blocks.Totals().Bytes()
	if len(groups) > 0 {
		fmt.Fprint(w, "\nLargest sizes at the peak:\n")
	}
	for _, g := range groups[:min(len(groups), maxSizes)] {
		fmt.Fprintf(w, "  %3d%%  %s of %s\n", 100*g.Used.Bytes/max(total, 1), quantity.Count(g.Used.Objects, "block"), quantity.Bytes(int64(g.Key)))
	}
}

// writeOtherSpaces lists what is not GPU memory with a size.
func writeOtherSpaces(w io.Writer, end query.View) {
	if pinned := end.In(event.PinnedSpace).Blocks(); len(pinned) > 0 {
		fmt.Fprint(w, "\nPinned host memory at the end:\n")
		writePlaces(w, pinned, short)
	}
	var counts []string
	for _, g := range query.GroupBy(end.In(event.ObjectSpace), func(e *query.Entry) event.Class { return e.Class }) {
		if g.Used.Objects > 0 {
			counts = append(counts, quantity.Count(g.Used.Objects, g.Key.Noun()))
		}
	}
	if len(counts) > 0 {
		fmt.Fprintf(w, "\nObjects at the end: %s\n", strings.Join(counts, ", "))
	}
}
