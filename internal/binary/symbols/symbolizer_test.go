package symbols_test

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/binary/symbols"
)

// checkAgainstLLVM compares addresses all over a file's text, and returns the
// names of the functions that it met.
func checkAgainstLLVM(t *testing.T, file string, table *symbols.Table, samples uint64) map[string]bool {
	f := elftest.Open(t, file)
	text, _ := f.Section(".text")
	all, err := f.Symbols("")
	if err != nil {
		t.Fatal(err)
	}
	var addresses []uint64
	args := []string{"--output-style=JSON", "--no-demangle", "--no-debuginfod", "--obj=" + file}
	for offset := uint64(0); offset < text.Size; offset += text.Size/samples + 1 {
		addresses, args = append(addresses, text.Address+offset), append(args, fmt.Sprintf("%#x", text.Address+offset))
	}
	var oracle []struct {
		Symbol []struct {
			FunctionName, FileName string
			Line                   int
		}
	}
	if err := json.Unmarshal([]byte(elftest.Run(t, "llvm-symbolizer-19", args...)), &oracle); err != nil {
		t.Fatal(err)
	}

	functions := make(map[string]bool)
	compared, wrong := 0, 0
	for i, frames := range table.Lookup(addresses) {
		want := oracle[i].Symbol
		// LLVM gives the padding after a function that function's name and last line.
		covers := func(s elffile.Symbol) bool { return addresses[i]-s.Address < s.Size }
		if want[0].Line == 0 || frames == nil && !slices.ContainsFunc(all, covers) {
			continue
		}
		compared++
		same := len(frames) == len(want)
		for j := 0; same && j < len(frames); j++ {
			got, name := frames[j], want[j].FunctionName
			functions[got.Function] = true
			same = got.Line == want[j].Line && got.File == path.Clean(want[j].FileName)
			if inlined := j < len(frames)-1; inlined {
				same = same && strings.HasSuffix(got.SystemName, name)
			}
		}
		if !same {
			t.Errorf("%#x:\n got %+v\nwant %+v", addresses[i], frames, want)
			if wrong++; wrong == 5 {
				t.FailNow()
			}
		}
	}
	if compared < len(addresses)/2 {
		t.Errorf("compared only %d of %d addresses", compared, len(addresses))
	}
	return functions
}

func TestAgreesWithLLVM(t *testing.T) {
	for _, test := range []struct {
		name, command string
		functions     []string
	}{
		{"GCC DWARF 4", "g++ -gdwarf-4 -O2 testdata/containers.cc", []string{"main::{lambda}::operator()"}},
		{"GCC DWARF 5", "g++ -gdwarf-5 -O2 -gz testdata/containers.cc", []string{"main::{lambda}::operator()"}},
		{"Clang", "clang++-19 -g -O2 testdata/containers.cc", []string{"main::$_0::operator()"}},
		{"Rust", "rustc -g -Copt-level=1 testdata/calls.rs", nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			args := strings.Fields(test.command)
			file := elftest.Build(t, args[0], args[1:]...)
			functions := checkAgainstLLVM(t, file, open(t, file, nil), 2000)
			for _, name := range test.functions {
				if !functions[name] {
					t.Errorf("no frame is named %s", name)
				}
			}
		})
	}
}

func TestRustNames(t *testing.T) {
	for _, flag := range []string{"-g", "-Csymbol-mangling-version=v0"} {
		file := elftest.Build(t, "rustc", "-Copt-level=1", flag, "testdata/calls.rs")
		found, err := elftest.Open(t, file).Symbols("3gpu8allocate")
		if err != nil || len(found) != 1 {
			t.Fatalf("found %v, %v", found, err)
		}
		frames := open(t, file, nil).Lookup([]uint64{found[0].Address})[0]
		if len(frames) == 0 || frames[len(frames)-1].Function != "calls::gpu::allocate" {
			t.Errorf("%s: got %+v", flag, frames)
		}
	}
}
