package cpython

import (
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/binary/unwind"
	"github.com/vramprof/vramprof/internal/target/space"
)

const fakeBias = 0x7f0000000000

func buildFake(t *testing.T, flags ...string) string {
	t.Helper()
	return elftest.Build(t, "gcc", append(flags, "-shared", "-fPIC", "-O2", "testdata/fake.c")...)
}

// spaceOf returns a space in which only one library is mapped.
func spaceOf(t *testing.T, path string) *space.Space {
	t.Helper()
	file := elftest.Open(t, path)
	return &space.Space{Mappings: []space.Mapping{{
		Start: fakeBias, End: fakeBias + 1<<20, Bias: fakeBias,
		Module: &space.Module{ELF: file, Rules: unwind.NewTable(file)},
	}}}
}

func TestLocate(t *testing.T) {
	for name, c := range map[string]struct {
		flags string
		minor int
		note  string
	}{
		"release":           {minor: 12},
		"release candidate": {flags: "-DVERSION=0x030c00c1", minor: 12},
		"3.9":               {flags: "-DVERSION=0 -DCODE_SIZE=176 -DEXTRA=PyCMethod_New", minor: 9},
		"no Python":         {flags: "-DPyEval_EvalCode=other"},
		"beta":              {flags: "-DVERSION=0x030c00b4", note: "alpha or beta of Python 3.12"},
		"newer":             {flags: "-DVERSION=0x036300f0", note: "Python 3.99, and vramprof reads CPython 3.9 to 3.15"},
		"next major":        {flags: "-DVERSION=0x040c00f0", note: "Python 4.12"},
		"older":             {flags: "-DVERSION=0", note: "older than 3.9"},
		"PyPy":              {flags: "-DPyEval_EvalCode=pypy_setup_home", note: "PyPy"},
		"free-threaded":     {flags: "-DEXTRA=_Py_DecRefShared", note: "free-threaded"},
		"debug":             {flags: "-DEXTRA=_Py_NegativeRefcount", note: "debug build"},
		"patched":           {flags: "-DCODE_SIZE=200", note: "another size"},
		"no runtime":        {flags: "-D_PyRuntime=other", note: "no symbol _PyRuntime"},
		"other offsets":     {flags: "-DVERSION=0x030d00f0 -DCODE_SIZE=200", note: "gives to debuggers"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := spaceOf(t, buildFake(t, strings.Fields(c.flags)...))
			var p Process
			target := p.Locate(s)
			layout, address := target.Layout, target.Runtime
			if layout != layouts[c.minor] {
				t.Errorf("the layout is %+v, want that of minor version %d", layout, c.minor)
			}
			if note := p.Note(); !strings.Contains(note, c.note) || c.note == "" && note != "" {
				t.Errorf("the note is %q, want %q", note, c.note)
			}
			if layout != nil && address != fakeBias+elftest.Symbol(t, s.Mappings[0].Module.ELF, runtime).Address {
				t.Errorf("%s is not at %#x", runtime, address)
			}
		})
	}
}

func TestLoopInStrippedFile(t *testing.T) {
	path := buildFake(t)
	elftest.Run(t, "strip", "-o", path+".stripped", path)
	named, s := elftest.Open(t, path), spaceOf(t, path+".stripped")
	var p Process
	p.Locate(s)
	for name, want := range map[string]bool{evalLoop: true, evalLoop + ".cold": true, anyCPython: false} {
		if got := p.interpreter.evaluates(s, fakeBias+elftest.Symbol(t, named, name).Address+1); got != want {
			t.Errorf("%s is part of the loop: %t, want %t", name, got, want)
		}
	}
}
