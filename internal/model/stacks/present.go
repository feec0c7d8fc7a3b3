package stacks

import (
	"cmp"
	"hash/maphash"
	"slices"
)

// presenter turns whole stacks into those that users see.
type presenter struct {
	traits  map[*Location]*traits
	visible map[Key]*Stack
	ops     map[string]*Location
	// mxnetOps has the replacement for each location in a function that MXNet generated.
	mxnetOps map[*Location]*Location
	// path and kept are reused for each stack, so that a stack which is already known allocates nothing.
	path []*traits
	kept []*Location
}

// traits is what the tables say about a location. Matching them is slow.
type traits struct {
	*Location
	roles        []role // of each frame
	category, op string
	inShim       bool
	cuda         *cudaTraits // nil until it is needed
	trimmed      []trimmed
}

// trim is the removal of a location's first inlined frames, and of those that have a role from hide up.
type trim struct {
	inlined int
	hide    role
}

// trimmed is what a trim leaves, with a hash of its address.
type trimmed struct {
	trim
	left *Location // nil if no frame is left
	hash uint64
}

func newPresenter() presenter {
	return presenter{
		traits: map[*Location]*traits{}, visible: map[Key]*Stack{}, ops: map[string]*Location{}, mxnetOps: map[*Location]*Location{},
	}
}

func (p *presenter) traitsOf(l *Location) *traits {
	t := p.traits[l]
	if t == nil {
		t = &traits{Location: l, category: frameCategory(l), op: backwardOp(l), inShim: inShim(l)}
		for _, frame := range l.Frames {
			t.roles = append(t.roles, roleOf(l, frame))
		}
		p.traits[l] = t
	}
	return t
}

// present takes a stack as captured, and the op that its source reported. Stacks that look alike are one pointer
// if they are from the same recording.
func (p *presenter) present(whole []*Location, op string, recording int) *Stack {
	p.path, p.kept = p.path[:0], p.kept[:0]
	for _, l := range whole {
		// The shim's frames lie between CUDA's, so they must go first.
		if t := p.traitsOf(l); !t.inShim {
			p.path = append(p.path, t)
		}
	}
	skip, inlined := insideCUDA(p.path)
	path := p.withMXNetOps(p.path[skip:])
	category, shownOp := "", op
	for _, t := range path {
		category, shownOp = cmp.Or(category, t.category), cmp.Or(shownOp, t.op)
	}
	if category == "" {
		category = opCategory(op)
	}

	key, hide := Key(0).with(Frame{Function: shownOp, File: category, Line: recording}), firstHidden(path)
	if op != "" {
		// The name that the user gave a layer says more than any kernel's.
		hide, p.kept = generated, append(p.kept, p.opLocation(op))
	}
	for _, t := range path {
		if after := t.after(trim{inlined, hide}); after.left != nil {
			p.kept, key = append(p.kept, after.left), key.mix(after.hash)
		}
		inlined = 0
	}
	stack := p.visible[key]
	if stack == nil {
		stack = &Stack{Locations: append([]*Location(nil), p.kept...), Category: category, Op: shownOp}
		p.visible[key] = stack
	}
	return stack
}

func (p *presenter) opLocation(op string) *Location {
	if p.ops[op] == nil {
		p.ops[op] = &Location{Frames: []Frame{{Function: op}}}
	}
	return p.ops[op]
}

// firstHidden hides as much as still leaves something to recognise.
func firstHidden(path []*traits) role {
	has := func(r role) bool {
		return slices.ContainsFunc(path, func(t *traits) bool { return t.File != nil && slices.Contains(t.roles, r) })
	}
	switch {
	case slices.ContainsFunc(path, func(t *traits) bool { return t.Language == Python }):
		return generated
	case slices.ContainsFunc(path, func(t *traits) bool { return t.Language == Julia }):
		return system
	case has(shown):
		return framework
	case has(framework):
		return hidden
	default:
		return hidden + 1
	}
}

func (t *traits) after(wanted trim) *trimmed {
	for i := range t.trimmed {
		if t.trimmed[i].trim == wanted {
			return &t.trimmed[i]
		}
	}
	var frames []Frame
	for i, r := range t.roles {
		if i >= wanted.inlined && r < wanted.hide {
			frames = append(frames, t.Frames[i])
		}
	}
	var left *Location
	if len(frames) == len(t.Frames) {
		left = t.Location
	} else if len(frames) > 0 {
		left = new(*t.Location)
		left.Frames = frames
	}
	t.trimmed = append(t.trimmed, trimmed{wanted, left, maphash.Comparable(seed, left)})
	return &t.trimmed[len(t.trimmed)-1]
}
