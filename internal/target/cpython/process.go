package cpython

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Process holds what is known about the Python in one program. A source adds to it
// while threads wait, and their stacks are named from it later, when the program may
// be gone. It is safe for concurrent use, and starts empty.
type Process struct {
	// locating guards examined. Reading a file's symbols is slow, so it is not done under mu.
	locating sync.Mutex
	examined map[*space.Module]symbolSet

	mu          sync.Mutex
	interpreter *interpreter
	codes       []code // indexed by number minus one
	numbers     map[code]uint32
	codeBytes   int
	problem     error
}

type interpreter struct {
	module *space.Module
	layout *Layout // nil if it is not supported
	// loop holds the ends of the parts of the evaluation loop.
	loop func() map[uint64]bool
}

// Target is what the walker needs to know of a process.
type Target struct {
	*Layout        // nil if there is no Python that can be read
	Runtime uint64 // the address of _PyRuntime
	// Embedded says that the program is not Python's own. It may then start
	// Python more than once, which makes code objects' versions repeat.
	Embedded bool
	// Problem says why there is no layout although the process runs a Python.
	Problem error
}

// Locate finds the process's interpreter.
func (p *Process) Locate(s *space.Space) Target {
	p.locating.Lock()
	defer p.locating.Unlock()
	m := p.search(s)
	if m == nil {
		return Target{}
	}
	module, symbols := m.Module, p.examined[m.Module]
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.interpreter == nil || p.interpreter.module != module {
		layout, err := identify(module.ELF, symbols)
		p.problem = err
		p.interpreter = &interpreter{module, layout, sync.OnceValue(func() map[uint64]bool {
			return loopParts(module, symbols[evalLoop])
		})}
	}
	target := Target{Layout: p.interpreter.layout, Runtime: symbols[runtime].Address + m.Bias, Embedded: !s.Any(isPythonProgram)}
	if target.Layout == nil {
		target.Problem = p.problem
	}
	return target
}

func isPythonProgram(m *space.Mapping) bool {
	return m.Module != nil && strings.HasPrefix(filepath.Base(m.Path), "python") && m.Module.ELF.IsProgram()
}

// search looks at the program first. If that has an interpreter of its own, the
// loader binds everything to it, even where an extension brings in libpython.
func (p *Process) search(s *space.Space) *space.Mapping {
	if s == nil {
		return nil
	}
	if p.examined == nil {
		p.examined = map[*space.Module]symbolSet{}
	}
	for _, program := range []bool{true, false} {
		i := slices.IndexFunc(s.Mappings, func(m space.Mapping) bool {
			return m.Module != nil && m.Module.ELF.IsProgram() == program && p.examine(m.Module) != nil
		})
		if i >= 0 {
			return &s.Mappings[i]
		}
	}
	return nil
}

func (p *Process) examine(module *space.Module) symbolSet {
	if _, known := p.examined[module]; !known {
		p.examined[module] = readSymbols(module.ELF)
	}
	return p.examined[module]
}

// Learn copies the code object that a waiting thread is running, and returns the
// number by which frames refer to it. That is 0 if it is not a code object.
// A class that is not empty is put before the function's name. nameOf gives the name under which to show its file.
func (p *Process) Learn(memory io.ReaderAt, address uint64, class string, nameOf func(file string) string) uint32 {
	p.mu.Lock()
	in := p.interpreter
	p.mu.Unlock()
	if in == nil || in.layout == nil {
		return 0
	}
	// The thread may have to serve these reads, so no lock is held during them.
	c, err := readCode(memory, in.layout, address)
	if c.file = nameOf(c.file); class != "" {
		c.name = strings.ToValidUTF8(class, "?") + "." + c.name
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.report(err)
		return 0
	}
	if p.numbers[c] == 0 {
		if p.codeBytes >= maxCodeBytes {
			p.report(errTooMuchCode)
			return 0
		}
		p.codeBytes += codeOverhead + len(c.name) + len(c.file) + len(c.lineTable)
		if p.numbers == nil {
			p.numbers = map[code]uint32{}
		}
		p.codes = append(p.codes, c)
		p.numbers[c] = uint32(len(p.codes))
	}
	return p.numbers[c]
}

// Function returns the name and the file of a code object that has a number.
func (p *Process) Function(number uint32) stacks.Frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	return stacks.Frame{Function: p.codes[number-1].name, File: p.codes[number-1].file}
}

// maxCodeBytes bounds the copies of a program that keeps compiling new code.
// codeOverhead is the size of one copy without its text.
const (
	maxCodeBytes = 256 << 20
	codeOverhead = 192
)

var errTooMuchCode = errors.New("it has run more distinct code objects than vramprof keeps")

var errNoFrames = errors.New("the interpreter was running, but its frames were not found")

// report keeps the first problem.
func (p *Process) report(problem error) { p.problem = cmp.Or(p.problem, problem) }

// Note says why Python frames are missing, or is empty if none are.
func (p *Process) Note() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	// With no interpreter, only a damaged or forged record can have raised a problem.
	case p.problem == nil || p.interpreter == nil:
		return ""
	case p.interpreter.layout == nil:
		return "stacks have native frames only: " + p.problem.Error()
	default:
		return "some stacks have native frames only: " + p.problem.Error()
	}
}
