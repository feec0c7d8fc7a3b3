package stacks

import (
	"slices"
	"strconv"
	"strings"
)

const cellPrefix = "Cell In["

// CellFile returns the name that stands for a file in the frames of a notebook's cell.
func CellFile(number string) string { return cellPrefix + number + "]" }

// Cell returns the number of the cell that was running, or 0. Its functions may come from other cells.
func (s *Stack) Cell() int {
	for _, l := range slices.Backward(s.Locations) {
		if frame := l.Frames[0]; frame.isOfCell() {
			number, _ := strconv.Atoi(strings.TrimSuffix(frame.File[len(cellPrefix):], "]"))
			return number
		}
	}
	return 0
}

// InAnyCell returns a cell's own line without the number of the cell, which is new each time that the cell is run.
func (f Frame) InAnyCell() Frame {
	if f.isOfCell() {
		f.File = cellPrefix
	}
	return f
}

func (f Frame) isOfCell() bool {
	return f.Function == "<module>" && strings.HasPrefix(f.File, cellPrefix)
}
