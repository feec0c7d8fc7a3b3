// Package unwind finds the rule for leaving a stack frame, from a file's call
// frame information (CFI).
//
// The walk itself runs elsewhere, and tracks only a few registers. Where the
// CFI needs more than those, or is missing or damaged, the rule is Unknown: a
// stack marked as truncated is better than a wrong one.
//
// Go's standard library cannot read .eh_frame. This package reads only the records
// that it is asked for. To open libtorch_cpu.so of PyTorch 2.16 (347,000 records)
// and find 1,000 rules takes 4 ms of CPU time and 0.4 MiB, against 78 ms and 22 MiB
// if every record is indexed first. For libtorch_cuda.so the figures are 3 ms and
// 0.5 MiB against 28 ms and 9 MiB. They are from
// "BENCH_FILE=path go test -bench Against" on an AMD EPYC.
package unwind

import (
	"sync"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/elffile/pclntab"
)

// Table finds the rules of one file. It is safe for concurrent use.
type Table struct {
	file    *elffile.File
	goFuncs func() *pclntab.Table

	mu      sync.Mutex      // guards what sources return
	sources []func() source // in order of preference
}

// source is a section of CFI with a way to search it. The zero value is empty.
type source struct {
	frames *frameSection
	index  interface {
		// find returns the offset of the last FDE that starts at or before the address.
		find(address uint64) (offset uint64, ok bool)
	}
}

// NewTable returns the table of a file, which it reads only as rules are asked for.
func NewTable(f *elffile.File) *Table {
	return &Table{
		file:    f,
		goFuncs: sync.OnceValue(func() *pclntab.Table { return pclntab.New(f) }),
		sources: []func() source{
			sync.OnceValue(func() source { return openEHFrame(f) }),
			sync.OnceValue(func() source { return openDebugFrame(f) }),
		},
	}
}

// Rule returns the rule at the link-time address of an instruction. For a
// return address, the caller subtracts 1 first.
func (t *Table) Rule(address uint64) Rule {
	// Go's own .debug_frame counts from the stack pointer, so it cannot follow
	// asmcgocall from the thread's stack to the goroutine's. Frame pointers can.
	if fn, ok := t.goFuncs().Func(address); ok {
		switch fn.Name {
		case "runtime.goexit", "runtime.mstart", "runtime.rt0_go":
			return Rule{Kind: Outermost}
		}
		return FramePointer
	}

	rule, end, covered := t.fromCFI(address)
	// The trampoline is returned to at its first byte, so the address lies
	// before it: in padding, or at the very end of an unrelated function.
	if (!covered || end == address+1) && t.isContextTrampoline(address+1) {
		return Rule{Kind: Outermost}
	}
	if !covered && (t.inLoaderEntry(address) || t.inProgramEntry(address)) {
		return Rule{Kind: Outermost}
	}
	return rule
}

// End returns the end of the function that contains a link-time address. A part that
// the compiler split off counts as a function of its own. In a stripped file, the end
// identifies the function.
func (t *Table) End(address uint64) (end uint64, ok bool) {
	_, end, ok = t.fromCFI(address)
	return end, ok
}

// fromCFI also returns where the function's CFI ends.
func (t *Table) fromCFI(address uint64) (rule Rule, end uint64, covered bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, open := range t.sources {
		s := open()
		if s.index == nil {
			continue
		}
		offset, ok := s.index.find(address)
		if !ok {
			continue
		}
		entry, ok := s.frames.fdeAt(offset)
		if !ok || address < entry.start || address >= entry.end {
			continue
		}
		if row, ok := s.frames.rowAt(entry, address); ok {
			rule = row.rule(entry.cie.signal)
		}
		return rule, entry.end, true
	}
	return Rule{}, 0, false
}
