package jit

import (
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/unwind"
)

// Process looks up the generated code of one program in one process. Its methods run
// while a thread of the process waits, and must not be called concurrently.
type Process struct {
	perf     *perfMap
	registry *registry // Julia's
	// taskEntries are the functions that Julia's tasks begin in.
	taskEntries []span
}

// Answer is what is known of an address.
type Answer struct {
	// Rule is Unknown if there is nothing to add to what the mappings say.
	Rule unwind.Rule
	code Code
	// perfMatch is set if the address may later be reused for other code.
	perfMatch *perfMatch
	// juliaRegistersNothing says that the process is Julia, and has registered no code.
	juliaRegistersNothing bool
}

// NewProcess must be called before the program generates code. If a name goes out of
// date, Names calls askAgain, which must make the next stack walk that reaches the
// address wait for a new Answer.
//
// For a child that has just been forked, it reads nothing. An older perf map is then
// recognized by its modification time.
func NewProcess(pid uint32, forked bool, askAgain func(address uint64)) (*Process, *Names) {
	perf := &perfMap{pid: pid, started: time.Now()}
	if !forked {
		perf.skipExisting()
	}
	return &Process{perf: perf}, &Names{perf: perf, askAgain: askAgain, answers: map[uint64]Answer{}}
}

// ForkedAt is for a process that may have been running since its fork. A perf map that
// was written after that time belongs to the process.
func (p *Process) ForkedAt(birth time.Time) { p.perf.started, p.perf.read = birth, checkpoint{} }

// Load records a library that the process has mapped.
func (p *Process) Load(path string, f *elffile.File, bias uint64) {
	switch name := filepath.Base(path); {
	case strings.HasPrefix(name, "libjulia-internal"):
		p.taskEntries = []span{}
		found, _ := f.Symbols("start_task")
		for _, s := range found {
			if function, _, _ := strings.Cut(s.Name, "."); function == "start_task" {
				p.taskEntries = append(p.taskEntries, span{bias + s.Address, bias + s.Address + s.Size})
			}
		}
	// Julia loads its LLVM as it starts, before a package can load another.
	case (strings.HasPrefix(name, "libLLVM") || strings.HasPrefix(name, "libjulia-codegen")) &&
		(p.registry == nil || strings.Contains(name, "jl.so")):
		found, _ := f.Exports(descriptorSymbol)
		if len(found) > 0 {
			p.registry = &registry{address: bias + found[0].Address}
		}
	}
}

func (p *Process) isJulia() bool { return p.taskEntries != nil }

// Generated describes an address that is in no file.
func (p *Process) Generated(memory io.ReaderAt, address uint64) Answer {
	if p.isJulia() && p.registry != nil {
		if code, rule := p.registry.find(memory, address); code.Known() {
			return Answer{Rule: rule, code: code}
		}
	}
	match := p.perf.find(address)
	if match == nil {
		return Answer{juliaRegistersNothing: p.isJulia() && (p.registry == nil || len(p.registry.seen) == 0)}
	}
	return Answer{code: match.code(), perfMatch: match}
}

// Rule returns how to leave a frame in a file, given what the file says.
func (p *Process) Rule(address uint64, fromFile unwind.Rule) unwind.Rule {
	// A task's stack ends in a null return address that no unwind table mentions.
	if slices.ContainsFunc(p.taskEntries, func(s span) bool { return s.holds(address) }) {
		return unwind.Rule{Kind: unwind.Outermost}
	}
	// V8 links part of its generated code into the program, without tables.
	if fromFile.Kind == unwind.Unknown {
		if match := p.perf.find(address); match != nil && match.name != "" {
			return unwind.FramePointer
		}
	}
	return fromFile
}
