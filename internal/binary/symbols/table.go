// Package symbols names the addresses of an ELF file: function, source line and
// inlined calls.
//
// It uses Go's function table, DWARF and symbol tables, in the file itself or in a
// separate debug file. A source that is damaged counts as missing.
package symbols

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/elffile/pclntab"
	"github.com/vramprof/vramprof/internal/binary/symbols/debuginfo"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Opener opens a regular file by the path that the traced process would use.
type Opener func(path string) (*os.File, error)

// Table names the addresses of one file. It is safe for concurrent use.
type Table struct {
	// NamesOnly, if set before the first Lookup, leaves out lines and inlined calls.
	NamesOnly bool

	file *elffile.File
	path string

	mu      sync.Mutex
	finder  finder
	loaded  bool
	goFuncs *pclntab.Table
	dwarf   *debuginfo.Data
	symbols []elffile.SymbolTable
}

// New returns the table of the file at path, and reads nothing until Lookup.
// If open is nil, no separate debug file is looked for.
func New(f *elffile.File, path string, open Opener) *Table {
	return &Table{file: f, path: path, finder: finder{open: open}}
}

func (t *Table) load() {
	t.loaded = true
	t.goFuncs = pclntab.New(t.file)
	t.symbols = t.file.SymbolTables()

	debug := located{t.file, t.path}
	if _, ok := t.file.DebugSection("info"); !ok {
		if separate, ok := t.finder.debugFile(debug); ok {
			debug = separate
			t.symbols = append(t.symbols, separate.SymbolTables()...)
		} else if embedded := miniDebugInfo(t.file); embedded != nil {
			t.symbols = append(t.symbols, embedded.SymbolTables()...)
		}
	}
	if !t.NamesOnly {
		t.dwarf = debuginfo.New(debug.File, t.finder.sharedFile(debug))
	}
}

// Close closes the separate debug files. After it, Lookup names nothing.
func (t *Table) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.finder.close()
	if t.dwarf != nil {
		err = errors.Join(err, t.dwarf.Close())
	}
	t.loaded, t.goFuncs, t.dwarf, t.symbols = true, nil, nil, nil
	return err
}

// Lookup names link-time addresses, each of which lies inside an instruction.
// For each it returns the inlined calls, innermost first, and then the physical
// function; or nil if no function is known to cover the address.
//
// A call costs a pass over the symbol tables, so give it many addresses at once.
func (t *Table) Lookup(addresses []uint64) [][]stacks.Frame {
	result := make([][]stacks.Frame, len(addresses))
	if len(addresses) == 0 {
		return result
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(addresses)))
	named := t.lookupSorted(sorted)
	for i, address := range addresses {
		position, _ := slices.BinarySearch(sorted, address)
		result[i] = slices.Clone(named[position])
	}
	return result
}

func (t *Table) lookupSorted(addresses []uint64) [][]stacks.Frame {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.loaded {
		t.load()
	}
	result := make([][]stacks.Frame, len(addresses))
	var rest []uint64
	var positions []int
	for i, address := range addresses {
		if fn, ok := t.goFuncs.Func(address); ok && fn.Name != "" {
			result[i] = fn.Frames(address)
		}
		// An older Go program's inlined calls are only in its DWARF.
		if result[i] == nil || !t.goFuncs.KnowsInlining() {
			rest, positions = append(rest, address), append(positions, i)
		}
	}
	if len(rest) == 0 {
		return result
	}

	sources := make([][]debuginfo.Frame, len(rest))
	if t.dwarf != nil {
		sources = t.dwarf.Lookup(rest)
	}
	names := make(demangler)
	for i, symbol := range coveringSymbols(t.symbols, rest) {
		if result[positions[i]] == nil || sources[i] != nil {
			result[positions[i]] = names.merge(sources[i], symbol)
		}
	}
	return result
}

// demangler remembers the names of one lookup.
type demangler map[string]string

// merge joins what DWARF and the symbol tables say about one address.
func (d demangler) merge(source []debuginfo.Frame, symbol string) []stacks.Frame {
	if len(source) == 0 {
		source = []debuginfo.Frame{{}}
	}
	var frames []stacks.Frame
	for i, f := range source {
		name := f.LinkageName
		switch {
		case isMangled(name):
		case i == len(source)-1 && symbol != "":
			// The symbol is the public alias, or the mangled name that DWARF lacks.
			name = symbol
		case f.Name != "":
			name = f.Name
		}
		if name == "" {
			// The name is in a dwz file that is missing, or there is no function.
			continue
		}
		function, ok := d[name]
		if !ok {
			function = Demangle(name)
			d[name] = function
		}
		if f.Julia && f.Name != "" {
			// Julia drops some characters from its symbols, so DWARF has the better name. The name
			// of an inlined call ends in a semicolon there.
			function = strings.TrimSuffix(f.Name, ";")
		}
		frames = append(frames, stacks.Frame{Function: function, SystemName: name, File: f.File, Line: f.Line, StartLine: f.StartLine})
	}
	return frames
}
