package page

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// names numbers frames, call paths and stacks. Equal ones get one number, even
// if they come from different recordings.
type names struct {
	*document
	frames  map[frame]int
	nodes   map[[2]int32]int
	stacks  map[stack]int
	layers  map[query.Layer]int
	holders map[holderKey]int
	// isWrapper caches the answers of locations, because matching one is slow.
	isWrapper map[*stacks.Location]bool
	// locations caches the results of framesOf.
	locations map[*stacks.Location][]int
	// numbers caches the results of shown.
	numbers map[*stacks.Stack]int
	// textBytes is the length of all frames' names.
	textBytes int
}

func newNames(d *document) *names {
	return &names{
		document: d, frames: map[frame]int{}, nodes: map[[2]int32]int{}, stacks: map[stack]int{}, numbers: map[*stacks.Stack]int{},
		layers: map[query.Layer]int{}, holders: map[holderKey]int{}, isWrapper: map[*stacks.Location]bool{},
		locations: map[*stacks.Location][]int{},
	}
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

// position returns where a key's item is in a list. For a new key, it appends what describe returns.
func position[K comparable, V any](positions map[K]int, key K, list *[]V, describe func() V) int {
	i, known := positions[key]
	if !known {
		i = len(*list)
		positions[key], *list = i, append(*list, describe())
	}
	return i
}

func (n *names) frame(f stacks.Frame) int {
	return position(n.frames, frame{f.Function, f.File, f.Line}, &n.Frames, func() frame {
		added := frame{clean(f.Function), clean(f.File), f.Line}
		n.textBytes += len(added.Function) + len(added.File)
		return added
	})
}

// framesOf returns the numbers of a location's frames, the outermost first.
func (n *names) framesOf(l *stacks.Location) []int {
	numbers, known := n.locations[l]
	if !known {
		for _, f := range slices.Backward(l.Frames) {
			numbers = append(numbers, n.frame(f))
		}
		n.locations[l] = numbers
	}
	return numbers
}

func synthetic(function string) []*stacks.Location {
	return []*stacks.Location{{Frames: []stacks.Frame{{Function: function}}}}
}

var noStack, otherStacks = synthetic("[no stack]"), synthetic(other)

// path returns the node of a leaf, given the locations from there outward.
func (n *names) path(locations []*stacks.Location) int {
	if len(locations) == 0 {
		locations = noStack
	}
	node := none
	for _, l := range slices.Backward(locations) {
		for _, frame := range n.framesOf(l) {
			node = n.child(node, frame)
		}
	}
	return node
}

func (n *names) child(parent, frame int) int {
	key := [2]int32{int32(parent), int32(frame)}
	node, known := n.nodes[key]
	if !known {
		node = len(n.nodes)
		back := 0
		if parent != none {
			back = node - parent
		}
		n.nodes[key], n.Nodes = node, append(n.Nodes, back, frame)
	}
	return node
}

// stack takes all of a stack's locations in whole, or nil if they are not wanted.
func (n *names) stack(shown *stacks.Stack, whole []*stacks.Location, object string) int {
	shown = n.withoutWrappers(shown)
	s := stack{Shown: n.path(shown.Locations), Own: none, Op: clean(shown.Op), Category: shown.Category, Object: object}
	if s.Whole = s.Shown; whole != nil && !slices.Equal(whole, shown.Locations) {
		s.Whole = n.path(whole)
	}
	if own := shown.Own(); own >= 0 {
		s.Own = s.Shown
		for range own {
			s.Own -= n.Nodes[2*s.Own] // which leads to its caller
		}
	}
	return n.number(s)
}

func (n *names) withoutWrappers(s *stacks.Stack) *stacks.Stack {
	kept := slices.DeleteFunc(slices.Clone(s.Locations), func(l *stacks.Location) bool {
		if l.Language != stacks.Python {
			return false
		}
		if _, known := n.isWrapper[l]; !known {
			n.isWrapper[l] = l.IsWrapper()
		}
		return n.isWrapper[l]
	})
	if len(kept) == 0 {
		return s
	}
	return &stacks.Stack{Locations: kept, Category: s.Category, Op: s.Op}
}

// shown returns the number of a stack whose hidden frames are not needed.
func (n *names) shown(s *stacks.Stack) int {
	if _, known := n.numbers[s]; !known {
		n.numbers[s] = n.stack(s, nil, "")
	}
	return n.numbers[s]
}

// other stands for stacks, layers or holders that are too many to show.
const other = "[other]"

// folded returns the one frame for stacks that are too many to show.
func (n *names) folded(category string) int {
	node := n.path(otherStacks)
	return n.number(stack{Shown: node, Whole: node, Own: none, Category: category})
}

func (n *names) number(s stack) int {
	return position(n.stacks, s, &n.Stacks, func() stack { return s })
}

func cleanAll(parts []string) []string {
	for i := range parts {
		parts[i] = clean(parts[i])
	}
	return parts
}

func (n *names) layer(l query.Layer) int {
	return position(n.layers, l, &n.Layers, func() layer { return layer{cleanAll(l.Parts()), clean(l.Class)} })
}

type holderKey struct {
	path         holders.Path
	dtype, shape string
}

func holderOf(e *query.Entry) holderKey {
	if e.Holding == nil {
		return holderKey{}
	}
	return holderKey{e.Holding.Path, e.Labels.Get(event.DTypeLabel), e.Labels.Get(event.ShapeLabel)}
}

func (n *names) holder(k holderKey) int {
	if k.path == "" {
		return none
	}
	return position(n.holders, k, &n.Holders, func() holder {
		return holder{cleanAll(k.path.Parts()), clean(strings.TrimSpace(k.dtype + " " + k.shape))}
	})
}
