package query

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// StackChange is the change of the stacks that have one outline, and the same line of the user's.
type StackChange struct {
	Change
	// Stack is the outline of the largest of them. It is from the second job, unless only the first has any.
	Stack *stacks.Stack
	// Category is empty unless one category has nearly all of the bytes in both jobs.
	Category string
	// MovedFrom is the line that the user's frame had in the first job, if it has another in the second.
	MovedFrom int
}

// spot is an outline, and the line of its own frame. The line is counted from the start of its function, which an edit above does not change.
type spot struct {
	key  stacks.Key
	line int
}

// spots knows where two jobs have allocated, at any time.
type spots struct {
	of map[*stacks.Stack]spot
	// innerLine has the line of each outline's innermost frame, which is no part of its spot.
	innerLine map[*stacks.Stack]int
	// lines has each outline's lines in each job, in order.
	lines [2]map[stacks.Key][]int
}

func spotsOf(jobs [2]*Job, peaks [2]View) *spots {
	s := &spots{of: map[*stacks.Stack]spot{}, innerLine: map[*stacks.Stack]int{}}
	for side, j := range jobs {
		lines := map[stacks.Key][]int{}
		for _, e := range slices.Concat(peaks[side], j.At(End).In(event.DeviceSpace)) {
			if _, known := s.of[e.Path]; !known {
				outline := e.Path.Outline()
				own := outline.OwnFrame()
				s.of[e.Path] = spot{outline.KeyAcrossBuilds(), own.Line - own.StartLine}
				if len(outline.Locations) > 0 {
					s.innerLine[e.Path] = outline.Locations[0].Frames[0].Line
				}
			}
			if at := s.of[e.Path]; !e.Arena {
				if i, found := slices.BinarySearch(lines[at.key], at.line); !found {
					lines[at.key] = slices.Insert(lines[at.key], i, at.line)
				}
			}
		}
		s.lines[side] = lines
	}
	return s
}

// inSecondJob returns the spot that one of the first job has in the second. If an outline has as many lines
// in both, an edit can only have moved them, so they are paired in order.
func (s *spots) inSecondJob(at spot) spot {
	before, after := s.lines[0][at.key], s.lines[1][at.key]
	if i, found := slices.BinarySearch(before, at.line); found && len(before) == len(after) {
		at.line = after[i]
	}
	return at
}

func stackChanges(jobs [2]*Job, peaks [2]View) (all []StackChange) {
	s := spotsOf(jobs, peaks)
	spotOf := [2]func(*Entry) spot{
		func(e *Entry) spot { return s.inSecondJob(s.of[e.Path]) },
		func(e *Entry) spot { return s.of[e.Path] },
	}
	members := map[spot]View{}
	for side, peak := range peaks {
		for i := range peak {
			at := spotOf[side](&peak[i])
			members[at] = append(members[at], peak[i])
		}
	}
	for _, p := range changed(pair(GroupBy(peaks[0], spotOf[0]), GroupBy(peaks[1], spotOf[1]))) {
		before, shown := p.largest[0], cmp.Or(p.largest[1], p.largest[0])
		c := StackChange{Change: p.Change, Stack: shown.Path.Outline()}
		isTypical := func(test func(*Entry) bool) bool {
			return NearlyAll(members[p.key].Where(test).Totals().Used.Bytes, p.Before.Bytes+p.After.Bytes)
		}
		if isTypical(func(e *Entry) bool { return e.Path.Category == c.Stack.Category }) {
			c.Category = c.Stack.Category
		}
		if !isTypical(func(e *Entry) bool { return s.innerLine[e.Path] == s.innerLine[shown.Path] }) {
			c.Stack = c.Stack.WithoutLibraryLine()
		}
		if before != nil && s.of[before.Path] != s.of[shown.Path] {
			c.MovedFrom = before.Path.OwnFrame().Line
		}
		all = append(all, c)
	}
	return withoutOpposites(all)
}

// withoutOpposites leaves out pairs of changes that undo each other in one line of the user's scripts and one category.
// There a library has only taken another way to the same memory.
func withoutOpposites(all []StackChange) []StackChange {
	type key struct {
		own      stacks.Frame
		category string
		bytes    int64
	}
	unpaired := map[key][]int{}
	for i, c := range all {
		if c.Stack.Own() < 0 {
			continue
		}
		own := c.Stack.OwnFrame()
		k := key{own.AcrossBuilds(), c.Category, -c.Bytes()}
		k.own.Line = own.Line - own.StartLine
		if opposites := unpaired[k]; len(opposites) > 0 {
			all[opposites[0]].Change, all[i].Change, unpaired[k] = Change{}, Change{}, opposites[1:]
		} else {
			k.bytes = c.Bytes()
			unpaired[k] = append(unpaired[k], i)
		}
	}
	return changed(all)
}
