package wire

// #include "python_wire.h"
import "C"

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/pyobject"
	"github.com/vramprof/vramprof/internal/target/space"
)

// LayoutKey is the key with which a thread requests the location and layout of its Python.
const LayoutKey = C.PYTHON_KEY

// CodeAddress returns the address of the code object that a key asks about.
func CodeAddress(key uint64) uint64 { return key &^ C.PYTHON_KEY }

// StoreLayout publishes where a process's Python is, or that it has none. library is the loader's number for
// the library that autograd describes, or 0.
func (c *RuleCache) StoreLayout(pid uint32, target cpython.Target, library uint64, autograd space.Autograd) {
	var packed C.struct_python_layout
	if l := target.Layout; l != nil {
		packed = C.struct_python_layout{
			finalizing: C.u64(target.Runtime + uint64(l.Finalizing)), interpreters: C.u8(l.Interpreters - l.Finalizing),
			next_interpreter: C.u16(l.NextInterpreter), threads: C.u16(l.Threads), threads_made: C.u16(l.ThreadsMade),
			thread_id: C.u8(l.ThreadID), cframe: C.u8(l.CFrame), previous_cframe: C.u8(l.PreviousCFrame),
			frame: C.u8(l.Frame), caller: C.u8(l.Caller), code: C.u8(l.Code),
			instruction: C.u8(l.Instruction), entry: C.u8(l.Entry),
			name: C.u8(l.ShownName()), file: C.u8(l.File), first_line: C.u8(l.FirstLine),
			line_table: C.u8(l.LineTable), code_version: C.u8(l.CodeVersion),
			ascii_text: C.u8(l.ASCIIText), wide_text: C.u8(l.WideText),
			grouping: C.u8(l.Grouping),
		}
	}
	if library <= math.MaxUint16 {
		packed.autograd = C.struct_autograd_layout{
			library: C.u16(library), nodes_made: C.u32(autograd.NodesMade), thread: C.u32(autograd.Thread), node: C.u32(autograd.Node),
			node_number: C.u8(autograd.NodeNumber), node_thread: C.u8(autograd.NodeThread),
		}
	}
	if target.Embedded {
		packed.code_version = 0
	}
	// Walkers read the first part first, so it is written last.
	parts := (*[C.PYTHON_LAYOUT_PARTS]C.struct_rule)(unsafe.Pointer(&packed))
	for i := len(parts) - 1; i >= 0; i-- {
		c.store(pid, LayoutKey+uint64(i), parts[i])
	}
}

// ForgetLayout makes a process ask for its layout again.
func (c *RuleCache) ForgetLayout(pid uint32) { c.ForgetRule(pid, LayoutKey) }

// StoreCode publishes the number of the code object that a key asks about, and where its frames have a module.
func (c *RuleCache) StoreCode(pid uint32, key, fingerprint uint64, number uint32, module pyobject.Variable) {
	answer := C.struct_python_code{fingerprint: C.u64(fingerprint), number: C.u32(number), module: C.u16(module.Offset)}
	if module.InCell {
		answer.in_cell = 1
	}
	c.store(pid, key, *(*C.struct_rule)(unsafe.Pointer(&answer)))
}

// SplitStack decodes the words of Call.Stack.
func SplitStack(words []byte, truncated bool) cpython.Stack {
	stack := cpython.Stack{NativeTruncated: truncated}
	for ; len(words) >= 8; words = words[8:] {
		word := binary.LittleEndian.Uint64(words)
		group, code := word&C.PYTHON_GROUP != 0, uint32(word>>C.PYTHON_POSITION_BITS)
		switch {
		case word&C.PYTHON_FRAME == 0 || len(stack.Native) > 0:
			stack.Native = append(stack.Native, cpython.Native{Address: word &^ C.PYTHON_GROUP, RunsGroup: group})
		case code == 0:
			stack.PythonTruncated = true
		default:
			position := uint32(word) & cpython.FarPosition
			stack.Python = append(stack.Python, cpython.Frame{Code: code, Position: position, EndsGroup: group})
		}
	}
	return stack
}
