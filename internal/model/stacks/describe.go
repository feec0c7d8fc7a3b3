package stacks

import (
	"fmt"
	"path/filepath"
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

// Lines describes at most limit frames, for a reader. It starts at the user's innermost line, if there is
// one, and stops at main. The separator stands between a function and its file.
func (s *Stack) Lines(limit int, separator string) (lines []string) {
	frames, own := s.Frames(), s.Own()
	for i, frame := range frames[max(own, 0):] {
		if i == limit || i > 0 && frame.Function == "_start" {
			break
		}
		line := frame.describe(separator)
		if i == 0 && own > 0 {
			line += separator + "(through " + frames[0].describe(separator) + ")"
		}
		if lines = append(lines, line); frame.Function == "main" || frame.Function == "main.main" {
			break
		}
	}
	return lines
}
