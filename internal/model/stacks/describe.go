package stacks

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
)

const maxNameRunes = 100

// describe returns the function, and the file and line if they are known.
func (f Frame) describe(separator string) string {
	name := []rune(f.Function)
	if len(name) > maxNameRunes {
		name = append(name[:maxNameRunes], '…')
	}
	if f.File == "" || f.Line <= 0 {
		return string(name)
	}
	return fmt.Sprintf("%s%s%s:%d", string(name), separator, filepath.Base(f.File), f.Line)
}

// layerCalls are the frames between a call of a layer and the layer's own code. They tell a reader nothing.
var layerCalls = []pattern{
	both(`/torch/nn/modules/module\.py$`, `_call_impl\b|^inner$`),
	both(`/keras/.*(layer|operation)\.py$`, `\b__call__$`),
}

func (f Frame) callsLayer() bool {
	return slices.ContainsFunc(layerCalls, func(p pattern) bool { return p.matches(f.File, f.Function) })
}

// Leading returns the positions among Frames of at most limit frames, for a reader. If the stack has lines of the user's
// own scripts, it starts at the innermost and leaves out the scripts of packages. It stops at main.
// It never ends in BackwardPass, which only introduces the frames after it.
func (s *Stack) Leading(limit int) []int {
	positions := s.leading(limit)
	if last := len(positions) - 1; last > 0 && s.frameAt(positions[last]).Function == BackwardPass {
		return positions[:last]
	}
	return positions
}

func (s *Stack) leading(limit int) (positions []int) {
	own, position, inLayers := s.Own(), -1, 0
	positions = make([]int, 0, s.Depth())
	for _, l := range s.Locations {
		for _, frame := range l.Frames {
			switch position++; {
			case position < own:
			case position > 0 && frame.Function == "_start":
				return fitted(positions, inLayers, limit)
			case l.Language == Python && frame.callsLayer():
				inLayers = len(positions)
			case own < 0 || l.Language == Native || !l.Language.IsInstalled(frame.File):
				if positions = append(positions, position); frame.Function == "main" || frame.Function == "main.main" {
					return fitted(positions, inLayers, limit)
				}
			}
		}
	}
	return fitted(positions, inLayers, limit)
}

// fitted first leaves out the layers between the innermost one and the line that calls the model. That line
// and its callers get the model's output, so a leak is most often there.
func fitted(positions []int, inLayers, limit int) []int {
	if excess := min(len(positions)-limit, inLayers-1); excess > 0 {
		positions = slices.Delete(positions, inLayers-excess, inLayers)
	}
	return positions[:min(len(positions), limit)]
}

// OwnLines describes the Leading frames. The separator stands between a function and its file.
func (s *Stack) OwnLines(limit int, separator string) []string {
	return slices.Collect(s.EachOwnLine(limit, separator))
}

// EachOwnLine is OwnLines for a caller that may need only the first few.
func (s *Stack) EachOwnLine(limit int, separator string) iter.Seq[string] {
	return func(yield func(string) bool) {
		wanted := s.Leading(limit)
		for position, frame := range s.All() {
			if len(wanted) > 0 && position == wanted[0] {
				if wanted = wanted[1:]; !yield(frame.describe(separator)) {
					return
				}
			}
		}
	}
}

// Through describes the library's function that allocated for the user's innermost line. It is empty if there is none.
func (s *Stack) Through(separator string) string {
	own := s.Own()
	for position, frame := range s.All() {
		if position >= own {
			break
		}
		if !frame.callsLayer() {
			return frame.describe(separator)
		}
	}
	return ""
}

// Lines is OwnLines with Through beside the first.
func (s *Stack) Lines(limit int, separator string) []string {
	lines := s.OwnLines(limit, separator)
	if through := s.Through(separator); through != "" && len(lines) > 0 {
		lines[0] += separator + "(through " + through + ")"
	}
	return lines
}

// ModelCallers returns the frames outside the outermost call of a layer, the innermost first. It returns nil if no layer was running.
func (s *Stack) ModelCallers() []Frame {
	frames := s.Frames()
	for i, frame := range slices.Backward(frames) {
		if frame.callsLayer() {
			return frames[i+1:]
		}
	}
	return nil
}
