package cpython

import (
	"io"

	"github.com/vramprof/vramprof/internal/model/stacks"
)

// codeUnit is the size of an instruction.
const codeUnit = 2

// code is what is kept of a code object. Two values are equal if they give the same frames.
type code struct {
	layout     *Layout
	name, file string
	firstLine  int
	lineTable  string
	// setUp is the length of the bytecode that runs before a frame counts as started.
	setUp int
}

// readCode copies the code object at an address, which a waiting thread is running.
func readCode(memory io.ReaderAt, layout *Layout, address uint64) (code, error) {
	o := objects{memory: memory, layout: layout}
	fields := o.read(address, uint64(layout.CodeSize))
	o.require(o.word(wordAt(fields, objectType)+typeBasicSize) == uint64(layout.CodeSize),
		"a frame's code is not a code object")
	c := code{
		layout:    layout,
		name:      o.text(wordAt(fields, layout.ShownName())),
		file:      o.text(wordAt(fields, layout.File)),
		firstLine: max(intAt(fields, layout.FirstLine), 0),
		lineTable: string(o.bytes(wordAt(fields, layout.LineTable))),
	}
	if layout.FirstTraceable != 0 {
		c.setUp = codeUnit * intAt(fields, layout.FirstTraceable)
	}
	return c, o.err
}

// at names a frame, given its position as the walker reports it. Like a
// traceback, it leaves out a frame that has not started, such as the one that
// 3.13 puts around __init__.
func (c *code) at(position uint32) (frame stacks.Frame, shown bool) {
	offset := int(position) - int(c.layout.CodeSize)
	if unit := c.layout.indexBytes; unit != 0 {
		offset = (int(position) - 1) * unit
	} else if offset < c.setUp {
		return frame, false
	}
	line := c.firstLine
	if offset >= 0 {
		line = max(c.layout.line(c.lineTable, c.firstLine, offset), 0)
	}
	if position == FarPosition {
		line = 0
	}
	// Given a system name, pprof would mistake <module> for a C++ template's arguments, and drop it.
	return stacks.Frame{Function: c.name, File: c.file, Line: line, StartLine: c.firstLine}, true
}
