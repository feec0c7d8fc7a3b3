package page

import (
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// names numbers frames, call paths and stacks. Equal ones get one number, even
// if they come from different recordings.
type names struct {
	*document
	frames map[stacks.Frame]int
	nodes  map[[2]int]int
	stacks map[stack]int
	// textBytes is the length of all frames' names.
	textBytes int
}

func newNames(d *document) *names {
	return &names{document: d, frames: map[stacks.Frame]int{}, nodes: map[[2]int]int{}, stacks: map[stack]int{}}
}

// maxTextRunes is far beyond what anyone reads. C++ templates reach megabytes.
const maxTextRunes = 2000

// clean also keeps control characters from reordering or hiding what follows.
func clean(s string) string {
	s = text.Printable(s)
	if len(s) > maxTextRunes {
		if runes := []rune(s); len(runes) > maxTextRunes {
			return string(runes[:maxTextRunes]) + "…"
		}
	}
	return s
}

func (n *names) frame(f stacks.Frame) int {
	f = stacks.Frame{Function: f.Function, File: f.File, Line: f.Line}
	number, known := n.frames[f]
	if !known {
		added := frame{clean(f.Function), clean(f.File), f.Line}
		number, n.Frames = len(n.Frames), append(n.Frames, added)
		n.frames[f], n.textBytes = number, n.textBytes+len(added.Function)+len(added.File)
	}
	return number
}

var noStack = []stacks.Frame{{Function: "[no stack]"}}

// path returns the node of a leaf, given the frames from there outward.
func (n *names) path(frames []stacks.Frame) int {
	if len(frames) == 0 {
		frames = noStack
	}
	node := none
	for i := len(frames) - 1; i >= 0; i-- {
		key := [2]int{node, n.frame(frames[i])}
		next, known := n.nodes[key]
		if !known {
			next = len(n.nodes)
			back := 0
			if node != none {
				back = next - node
			}
			n.nodes[key], n.Nodes = next, append(n.Nodes, back, key[1])
		}
		node = next
	}
	return node
}

// stack takes all of a stack's locations in whole, or nil if they are not wanted.
func (n *names) stack(shown *stacks.Stack, whole []*stacks.Location) int {
	frames := shown.Frames()
	s := stack{Shown: n.path(frames), Own: none, Op: clean(shown.Op), Category: shown.Category}
	if s.Whole = s.Shown; whole != nil {
		s.Whole = n.path((&stacks.Stack{Locations: whole}).Frames())
	}
	if own := shown.Own(); own >= 0 {
		s.Own = n.path(frames[own:])
	}
	return n.number(s)
}

// folded returns the one frame for stacks that are too many to show.
func (n *names) folded(category string) int {
	node := n.path([]stacks.Frame{{Function: "[other]"}})
	return n.number(stack{Shown: node, Whole: node, Own: none, Category: category})
}

func (n *names) number(s stack) int {
	number, known := n.stacks[s]
	if !known {
		number, n.Stacks = len(n.Stacks), append(n.Stacks, s)
		n.stacks[s] = number
	}
	return number
}
