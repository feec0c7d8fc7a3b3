// Package jit names code that a process generates as it runs.
//
// Julia describes its code through GDB's JIT interface, and other compilers in a perf
// map file. Both are read while a thread waits with the code on its stack, so the
// names are still known after the process ends. Both are untrusted: what is damaged,
// too large or possibly out of date gives no name.
package jit

import (
	"slices"
	"unique"

	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const maxTextBytes = 1024

// Code is a place in generated code. It holds no address, so the same place
// compares equal across processes and runs. The zero value is unnamed code.
type Code struct{ call unique.Handle[call] }

type call struct {
	frame     stacks.Frame
	inlinedIn Code
	kind      Kind
}

// Kind says what sort of code is at an address.
type Kind uint8

// A JuliaWrapper only converts between calling conventions. Julia's own stack
// traces leave it out.
const (
	Other Kind = iota
	JuliaFunction
	JuliaWrapper
)

func newCode(frames []stacks.Frame, kind Kind) (code Code) {
	for _, f := range slices.Backward(frames) {
		frame := stacks.Frame{Function: printable(f.Function), File: printable(f.File), Line: f.Line, StartLine: f.StartLine}
		code = Code{unique.Make(call{frame, code, kind})}
	}
	return code
}

// Known reports whether the code has a name.
func (c Code) Known() bool { return c != Code{} }

// Kind returns the kind of the code, which must be Known.
func (c Code) Kind() Kind { return c.call.Value().kind }

// Frames returns the inlined calls, innermost first, and then the function.
func (c Code) Frames() (frames []stacks.Frame) {
	for ; c.Known(); c = c.call.Value().inlinedIn {
		frames = append(frames, c.call.Value().frame)
	}
	return frames
}

// printable shortens a name, and makes it safe to show on a terminal.
func printable(name string) string { return text.Printable(name[:min(len(name), maxTextBytes)]) }
