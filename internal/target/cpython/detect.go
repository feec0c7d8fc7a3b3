package cpython

import (
	"errors"
	"fmt"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

const (
	evalLoop = "_PyEval_EvalFrameDefault"
	runtime  = "_PyRuntime"
	version  = "Py_Version"
	codeType = "PyCode_Type"

	// Every version of an interpreter defines one of these, and no extension does.
	anyCPython = "PyEval_EvalCode"
	anyPyPy    = "pypy_setup_home"
)

// unsupportedBuilds lists the builds that lay their objects out differently, by a
// symbol that only they have.
var unsupportedBuilds = []struct{ symbol, build string }{
	{"_Py_DecRefShared", "a free-threaded build"},
	{"_Py_NegativeRefcount", "a debug build"},
}

// earlyVersions identifies the versions that have no Py_Version, by a function that
// each one introduced.
var earlyVersions = []struct {
	symbol string
	minor  int
}{
	{"Py_NewRef", 10},
	{"PyCMethod_New", 9},
}

// symbolSet holds those of a file's symbols that say which Python it is.
type symbolSet map[string]elffile.Symbol

func (s symbolSet) has(name string) bool { return s[name].Address != 0 }

func readSymbols(file *elffile.File) symbolSet {
	// A program that embeds Python need not export it.
	search := file.Exports
	if file.IsProgram() {
		search = file.Symbols
	}
	find := func(names ...string) symbolSet {
		found, _ := search(names...)
		set := symbolSet{}
		for _, s := range found {
			set[s.Name] = s
		}
		return set
	}
	if first := find(anyCPython, anyPyPy); !first.has(anyCPython) && !first.has(anyPyPy) {
		return nil
	}
	names := []string{anyPyPy, evalLoop, runtime, version, codeType}
	for _, row := range unsupportedBuilds {
		names = append(names, row.symbol)
	}
	for _, row := range earlyVersions {
		names = append(names, row.symbol)
	}
	return find(names...)
}

// HoldsInterpreter reports whether a file holds a Python interpreter, supported or not.
func HoldsInterpreter(file *elffile.File) bool { return readSymbols(file) != nil }

var errVersion = fmt.Errorf("vramprof reads CPython 3.%d to 3.%d", oldestMinor, newestMinor)

// identify returns the layout of the interpreter in a file. The error
// completes a sentence about the process.
func identify(file *elffile.File, symbols symbolSet) (*Layout, error) {
	if symbols.has(anyPyPy) {
		return nil, fmt.Errorf("it runs PyPy, and %w", errVersion)
	}
	major, minor, released := versionOf(file, symbols)
	if major == 0 {
		return nil, fmt.Errorf("it runs a Python older than 3.%d, and %w", oldestMinor, errVersion)
	}
	name := fmt.Sprintf("Python %d.%d", major, minor)
	layout := layouts[minor]
	if major != 3 || layout == nil {
		return nil, fmt.Errorf("it runs %s, and %w", name, errVersion)
	}
	if !released {
		return nil, fmt.Errorf("it runs an alpha or beta of %s; use a release", name)
	}
	for _, row := range unsupportedBuilds {
		if symbols.has(row.symbol) {
			return nil, fmt.Errorf("it runs %s of %s; use the default build", row.build, name)
		}
	}
	if err := layout.check(file, symbols); err != nil {
		return nil, fmt.Errorf("its build of %s has a different memory layout from the official releases (%w)", name, err)
	}
	return layout, nil
}

// versionOf returns zeros for a version older than any in earlyVersions. A
// release candidate counts as released, since its layout is final.
func versionOf(file *elffile.File, symbols symbolSet) (major, minor int, released bool) {
	if symbols.has(version) {
		const candidate = 0xc
		hex := file.Word(symbols[version].Address)
		return int(hex >> 24 & 0xff), int(hex >> 16 & 0xff), hex>>4&0xf >= candidate
	}
	for _, row := range earlyVersions {
		if symbols.has(row.symbol) {
			return 3, row.minor, true
		}
	}
	return 0, 0, false
}

// check compares the layout with everything that the file says about its own layout.
func (l *Layout) check(file *elffile.File, symbols symbolSet) error {
	for _, name := range []string{evalLoop, runtime, codeType} {
		if !symbols.has(name) {
			return fmt.Errorf("it has no symbol %s", name)
		}
	}
	if file.Word(symbols[codeType].Address+typeBasicSize) != uint64(l.CodeSize) {
		return errors.New("its code objects have another size")
	}
	p := l.debugOffsets
	if p == nil {
		return nil
	}
	for place, offset := range map[uint16]uint16{
		p.Interpreters: l.Interpreters, p.NextInterpreter: l.NextInterpreter, p.Threads: l.Threads,
		p.Frame: uint16(l.Frame), p.ThreadID: uint16(l.ThreadID),
		p.Caller: uint16(l.Caller), p.Code: uint16(l.Code),
		p.Instruction: uint16(l.Instruction), p.Entry: uint16(l.Entry),
		p.Name: uint16(l.Name), p.File: uint16(l.File), p.FirstLine: uint16(l.FirstLine),
		p.LineTable: uint16(l.LineTable), p.CodeSize: uint16(l.CodeSize),
	} {
		if file.Word(symbols[runtime].Address+uint64(place)) != uint64(offset) {
			return errors.New("the offsets that it gives to debuggers differ")
		}
	}
	return nil
}
