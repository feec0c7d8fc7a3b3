package stacks

import (
	"path/filepath"
	"slices"
	"strings"
)

// Outline returns the frames by which a stack is recognized in another run. Of a stack with scripts, those are the frames
// down to the innermost script's, and then the user's own. The other frames of packages change with every option,
// as when autocast wraps a model. So does the autograd node that happens to make a gradient.
func (s *Stack) Outline() *Stack {
	innermost := slices.IndexFunc(s.Locations, func(l *Location) bool { return l.Language != Native })
	if innermost < 0 {
		return s
	}
	outline := &Stack{Category: s.Category, Op: s.Op}
	for i, l := range s.Locations {
		switch function := l.Frames[0].Function; {
		case strings.HasPrefix(function, "torch::autograd::"):
			outline.Op = ""
		case i <= innermost, function == BackwardPass, l.Language != Native && !l.Language.IsInstalled(l.Frames[0].File):
			outline.Locations = append(outline.Locations, l)
		}
	}
	return outline
}

// WithoutLibraryLine returns a stack whose innermost frame has no line, if that is a library's under the user's scripts.
func (s *Stack) WithoutLibraryLine() *Stack {
	if s.Own() <= 0 {
		return s
	}
	inner := *s.Locations[0]
	inner.Frames = slices.Clone(inner.Frames)
	inner.Frames[0].Line = 0
	return &Stack{Locations: slices.Concat([]*Location{&inner}, s.Locations[1:]), Category: s.Category, Op: s.Op}
}

// KeyAcrossBuilds stays the same after the program has been edited, rebuilt or moved. It leaves out folders and lines.
// It also leaves out what depends on a machine's debug files: the files of native frames, and the callers of main.
func (s *Stack) KeyAcrossBuilds() (key Key) {
	for _, l := range s.Locations {
		for _, frame := range l.Frames {
			if l.Language != Native {
				key = key.with(frame.AcrossBuilds())
			} else if key = key.with(Frame{Function: frame.Function}); frame.Function == "main" {
				return key
			}
		}
	}
	return key
}

// AcrossBuilds returns only the names of a frame's function and file.
func (f Frame) AcrossBuilds() Frame {
	// Whether a Python function has its class in its name depends on the versions of Python and of vramprof.
	if strings.HasSuffix(f.File, ".py") {
		f.Function = f.Function[strings.LastIndex(f.Function, ".")+1:]
	}
	return Frame{Function: f.Function, File: filepath.Base(f.File)}
}

// OwnFrame returns the innermost frame of the user's own scripts, or else the innermost of all.
func (s *Stack) OwnFrame() Frame { return s.frameAt(max(s.Own(), 0)) }
