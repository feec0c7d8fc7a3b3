package stacks

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
)

// Stack is a call path as users see it, leaf first. Equal stacks are one pointer.
type Stack struct {
	Locations []*Location
	Category  string
	Op        string // the framework's name for what it was doing, if known

	key Key // 0 until it is needed
}

// Frames returns the frames of all locations.
func (s *Stack) Frames() []Frame {
	var frames []Frame
	for _, l := range s.Locations {
		frames = append(frames, l.Frames...)
	}
	return frames
}

// installed matches the scripts of a language's own library and of packages, and those that a framework generates:
// AutoGraph's, torch.fx's, and Inductor's, which are named by a hash.
var installed = map[Language]*regexp.Regexp{
	Python: regexp.MustCompile(`/(site|dist)-packages/|/lib(64)?/python3[.\d]*t?/|^<frozen |/__autograph_generated|^<eval_with_key>|/[a-z2-7]{2}/c[a-z2-7]{51}\.py$`),
	Julia:  regexp.MustCompile(`/julia/(stdlib|base)/|/\.julia/packages/|/packages/\w+/\w{5}/(src|ext|lib)/|/share/julia/|^[^/]|^$`),
}

// IsInstalled reports whether a script belongs to the language's own library or to a package.
func (l Language) IsInstalled(file string) bool {
	return installed[l] != nil && installed[l].MatchString(file)
}

// Own returns the position among Frames of the innermost line of the user's own
// scripts, or -1.
func (s *Stack) Own() int {
	position := 0
	for _, l := range s.Locations {
		for _, frame := range l.Frames {
			if l.Language != Native && !l.Language.IsInstalled(frame.File) {
				return position
			}
			position++
		}
	}
	return -1
}

// presenter turns whole stacks into those that users see.
type presenter struct {
	traits  map[*Location]*traits
	trimmed map[trim]*Location
	numbers map[*Location]uint32
	visible map[string]*Stack
	ops     map[string]*Location
	// mxnetOps has the replacement for each location in a function that MXNet generated.
	mxnetOps map[*Location]*Location
}

// traits is what the tables say about a location. Matching them is slow.
type traits struct {
	roles        []role // of each frame
	category, op string
}

// trim is a location without its first inlined frames, and without those that
// have a role from hide up.
type trim struct {
	location *Location
	inlined  int
	hide     role
}

func newPresenter() presenter {
	return presenter{
		map[*Location]*traits{}, map[trim]*Location{}, map[*Location]uint32{}, map[string]*Stack{},
		map[string]*Location{}, map[*Location]*Location{},
	}
}

func (p *presenter) traitsOf(l *Location) *traits {
	t := p.traits[l]
	if t == nil {
		t = &traits{category: frameCategory(l), op: backwardOp(l)}
		for _, frame := range l.Frames {
			t.roles = append(t.roles, roleOf(l, frame))
		}
		p.traits[l] = t
	}
	return t
}

// present takes a stack as captured, and the op that its source reported.
func (p *presenter) present(whole []*Location, op string) *Stack {
	// The shim's frames lie between CUDA's, so they must go first.
	whole = slices.DeleteFunc(slices.Clone(whole), inShim)
	skip, inlined := insideCUDA(whole)
	whole = p.withMXNetOps(whole[skip:])
	stack := &Stack{Op: op}
	for _, l := range whole {
		stack.Category, stack.Op = cmp.Or(stack.Category, p.traitsOf(l).category), cmp.Or(stack.Op, p.traitsOf(l).op)
	}
	stack.Category = cmp.Or(stack.Category, opCategory(op))

	key := []byte(stack.Category + "\x00" + stack.Op + "\x00")
	hide := p.firstHidden(whole)
	if op != "" {
		// The name that the user gave a layer says more than any kernel's.
		hide, stack.Locations = generated, []*Location{p.opLocation(op)}
	}
	for _, l := range whole {
		if l = p.trim(trim{l, inlined, hide}); l != nil {
			stack.Locations = append(stack.Locations, l)
			key = binary.LittleEndian.AppendUint32(key, p.numbers[l])
		}
		inlined = 0
	}
	if p.visible[string(key)] == nil {
		p.visible[string(key)] = stack
	}
	return p.visible[string(key)]
}

func (p *presenter) opLocation(op string) *Location {
	if p.ops[op] == nil {
		p.ops[op] = &Location{Frames: []Frame{{Function: op}}}
	}
	return p.ops[op]
}

// firstHidden hides as much as still leaves something to recognise.
func (p *presenter) firstHidden(stack []*Location) role {
	has := func(r role) bool {
		return slices.ContainsFunc(stack, func(l *Location) bool { return l.File != nil && slices.Contains(p.traitsOf(l).roles, r) })
	}
	switch {
	case slices.ContainsFunc(stack, func(l *Location) bool { return l.Language == Python }):
		return generated
	case slices.ContainsFunc(stack, func(l *Location) bool { return l.Language == Julia }):
		return system
	case has(shown):
		return framework
	case has(framework):
		return hidden
	default:
		return hidden + 1
	}
}

// trim returns nil if no frame is left.
func (p *presenter) trim(t trim) *Location {
	l, known := p.trimmed[t]
	if known {
		return l
	}
	var frames []Frame
	for i, r := range p.traitsOf(t.location).roles {
		if i >= t.inlined && r < t.hide {
			frames = append(frames, t.location.Frames[i])
		}
	}
	if len(frames) == len(t.location.Frames) {
		l = t.location
	} else if len(frames) > 0 {
		l = new(*t.location)
		l.Frames = frames
	}
	if _, numbered := p.numbers[l]; !numbered {
		p.numbers[l] = uint32(len(p.numbers))
	}
	p.trimmed[t] = l
	return l
}
