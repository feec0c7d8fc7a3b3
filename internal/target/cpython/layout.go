// Package cpython reads what a CPython process is running, from outside and
// without its help: it finds the interpreter, knows where each version keeps
// things, and names code objects.
package cpython

import "cmp"

// Grouping is how a version shows which frames one native call of the
// evaluation loop is running.
type Grouping uint8

// The walker in C uses the same numbers.
const (
	OneFrame   Grouping = iota // each frame has a native call of its own
	MarkedLast                 // the outermost frame of each call is marked
	EntryFrame                 // an extra frame on the C stack follows the outermost
)

// Offsets holds the positions of the fields that are read. Those that a version
// lacks are 0.
type Offsets struct {
	// In _PyRuntime: the thread that is shutting Python down, and the newest interpreter.
	Finalizing, Interpreters uint16
	// In an interpreter: the next older one, its newest thread state, and the
	// number of thread states that it has made.
	NextInterpreter, Threads, ThreadsMade uint16
	// In a thread state.
	ThreadID, CFrame uint8
	// In a CFrame, which the evaluation loop keeps on the C stack.
	PreviousCFrame uint8
	// The innermost frame: in the CFrame in 3.11 and 3.12, else in the thread state.
	Frame uint8
	// In a frame. Entry is is_entry in 3.11, and later the owner.
	Caller, Code, Instruction, Entry uint8
	// In a code object. From 3.11 the bytecode begins at CodeSize.
	Name, QualifiedName, File, FirstLine, LineTable, FirstTraceable, CodeVersion, CodeSize uint8
	// In a string: where its characters begin.
	ASCIIText, WideText uint8
}

// Layout describes the release builds of one minor version.
type Layout struct {
	Offsets
	Minor    int
	Grouping Grouping
	// debugOffsets gives the places in _PyRuntime where the interpreter states
	// some of its offsets for debuggers.
	debugOffsets *debugOffsets
	// line finds the line of an instruction, or 0.
	line func(table string, firstLine, offset int) int
	// indexBytes is the unit of a frame's instruction index. It is 0 if frames
	// point at their instruction.
	indexBytes int
}

// ShownName is the offset of the name that frames get: the one with its class, where code objects have that.
func (l *Layout) ShownName() uint8 { return cmp.Or(l.QualifiedName, l.Name) }

type debugOffsets struct {
	Interpreters, NextInterpreter, Threads, Frame, ThreadID uint16
	Caller, Code, Instruction, Entry                        uint16
	Name, File, FirstLine, LineTable, CodeSize              uint16
}

// The minor versions of Python 3 that are supported.
const oldestMinor, newestMinor = 9, 15
