package stacks

import (
	"iter"
	"regexp"
	"strings"
)

// Stack is a call path as users see it, leaf first. Equal stacks of one recording are one pointer.
type Stack struct {
	Locations []*Location
	Category  string
	Op        string // the framework's name for what it was doing, if known

	key Key // of the frames alone; 0 until it is needed
}

// All yields the frames of all locations with their positions, and copies none of them.
func (s *Stack) All() iter.Seq2[int, *Frame] {
	return func(yield func(int, *Frame) bool) {
		position := 0
		for _, l := range s.Locations {
			for i := range l.Frames {
				if !yield(position, &l.Frames[i]) {
					return
				}
				position++
			}
		}
	}
}

// Depth returns how many frames there are.
func (s *Stack) Depth() (depth int) {
	for _, l := range s.Locations {
		depth += len(l.Frames)
	}
	return depth
}

// Frames returns a copy of the frames of all locations.
func (s *Stack) Frames() []Frame {
	if len(s.Locations) == 0 {
		return nil
	}
	frames := make([]Frame, 0, s.Depth())
	for _, l := range s.Locations {
		frames = append(frames, l.Frames...)
	}
	return frames
}

// frameAt returns an empty frame for a position that the stack does not have.
func (s *Stack) frameAt(wanted int) Frame {
	for position, frame := range s.All() {
		if position == wanted {
			return *frame
		}
	}
	return Frame{}
}

var (
	pythonLibrary  = regexp.MustCompile(`/lib(64)?/python3[.\d]*t?/`)
	inductorScript = regexp.MustCompile(`^/[a-z2-7]{2}/c[a-z2-7]{51}\.py$`)
	juliaLibrary   = regexp.MustCompile(`/julia/(stdlib|base)/|/\.julia/packages/|/packages/\w+/\w{5}/(src|ext|lib)/|/share/julia/|^[^/]|^$`)
)

// inductorScriptBytes is the length of all that inductorScript matches.
const inductorScriptBytes = 59

// IsInstalled reports whether a script belongs to the language's own library or to a package.
func (l Language) IsInstalled(file string) bool {
	return l == Python && isInstalledPython(file) || l == Julia && juliaLibrary.MatchString(file)
}

// isInstalledPython also accepts the scripts that a framework generates: AutoGraph's, torch.fx's, and Inductor's, which are
// named by a hash. It is asked about every frame of every stack, so it spares most files a regular expression.
func isInstalledPython(file string) bool {
	return strings.Contains(file, "/site-packages/") || strings.Contains(file, "/dist-packages/") ||
		strings.HasPrefix(file, "<frozen ") || strings.HasPrefix(file, "<eval_with_key>") || strings.Contains(file, "/__autograph_generated") ||
		strings.Contains(file, "/python3") && pythonLibrary.MatchString(file) ||
		len(file) >= inductorScriptBytes && inductorScript.MatchString(file[len(file)-inductorScriptBytes:])
}

// Own returns the position among Frames of the innermost line of the user's own
// scripts, or -1.
func (s *Stack) Own() int {
	position := 0
	for _, l := range s.Locations {
		for i := range l.Frames {
			if l.Language != Native && !l.Language.IsInstalled(l.Frames[i].File) {
				return position
			}
			position++
		}
	}
	return -1
}
