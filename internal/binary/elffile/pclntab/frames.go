package pclntab

import (
	"math"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const (
	maxInlineDepth = 64
	maxValueRuns   = 1 << 17
)

// Frames returns the calls inlined at an address of the function, innermost
// first, and then the function itself.
func (fn Func) Frames(address uint64) []stacks.Frame {
	const inlinedCallSize = 16
	var frames []stacks.Frame
	for range maxInlineDepth {
		index := fn.value(fn.inlineIndex, address)
		if index < 0 {
			break
		}
		call := fn.table.file.At(fn.inlineTree+inlinedCallSize*uint64(index), inlinedCallSize)
		c := elffile.NewCursor(call, inlinedCallSize)
		c.Skip(4) // funcID, padding
		name, callSite, startLine := c.Uint(4), c.Uint(4), c.U32()
		if c.Err() != nil {
			break
		}
		frames = append(frames, fn.frame(fn.table.name(name), int(startLine), address))
		address = fn.entry + callSite
	}
	return append(frames, fn.frame(fn.Name, fn.startLine, address))
}

func (fn Func) frame(name string, startLine int, address uint64) stacks.Frame {
	t := fn.table
	frame := stacks.Frame{Function: name, SystemName: name, StartLine: startLine, Line: max(fn.value(fn.lines, address), 0)}
	if file := fn.value(fn.files, address); file >= 0 {
		c := t.cursor(t.header.Units + 4*(fn.unit+uint64(file)))
		if offset := c.Uint(4); c.Err() == nil && offset != math.MaxUint32 {
			frame.File = c.StringAt(t.header.Files + offset)
		}
	}
	return frame
}

// value looks an address up in a table of runs, each a change of value and a
// length of code. It gives -1 if the table has no value there.
func (fn Func) value(table, address uint64) int {
	if table == 0 {
		return -1
	}
	c := fn.table.cursor(fn.table.header.Values + table)
	value, end := -1, fn.entry
	for run := range maxValueRuns {
		zigzag := c.ULEB()
		if zigzag == 0 && run > 0 {
			break
		}
		value += int(zigzag>>1) ^ -int(zigzag&1)
		if end += c.ULEB() * uint64(fn.table.header.Quantum); address < end {
			return value
		}
	}
	return -1
}
