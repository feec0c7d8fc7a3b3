package cpython

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/target/space"
)

// interpreters gives the real ones to test against. The build tag frameworks
// adds every supported version.
var interpreters = map[string]func(*testing.T) string{
	"system": func(t *testing.T) string { return testenv.Tool(t, "python3") },
}

func onEachInterpreter(t *testing.T, body func(t *testing.T, python string)) {
	for name, find := range interpreters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			body(t, find(t))
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLayoutEqualsHeaders(t *testing.T) {
	onEachInterpreter(t, func(t *testing.T, python string) {
		var build struct {
			Minor         int
			Headers, File string
		}
		must(t, json.Unmarshal([]byte(elftest.Run(t, python, "testdata/describe.py")), &build))
		file := elftest.Open(t, build.File)
		layout, err := identify(file, readSymbols(file))
		must(t, err)
		if layout != layouts[build.Minor] {
			t.Fatalf("Python 3.%d was taken for another version", build.Minor)
		}

		if _, err := os.Stat(filepath.Join(build.Headers, "Python.h")); err != nil {
			testenv.Lacks(t, "Python's headers: %v", err)
		}
		type tables struct {
			Offsets   Offsets
			Published debugOffsets
		}
		want, got := tables{}, tables{Offsets: layout.Offsets}
		if layout.debugOffsets != nil {
			got.Published = *layout.debugOffsets
		}
		program := elftest.Build(t, "gcc", "-I"+build.Headers, "-I"+filepath.Join(build.Headers, "internal"),
			"-I"+filepath.Join(build.Headers, "internal", "mimalloc"), "testdata/offsets.c")
		must(t, json.Unmarshal([]byte(elftest.Run(t, program)), &want))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-headers +table):\n%s", diff)
		}
	})
}

func TestCodeEqualsInterpretersOwn(t *testing.T) {
	onEachInterpreter(t, func(t *testing.T, python string) {
		cmd := exec.Command(python, "testdata/lines.py")
		cmd.Stderr = os.Stderr
		stdin, err := cmd.StdinPipe()
		must(t, err)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		t.Cleanup(func() {
			stdin.Close()
			must(t, cmd.Wait())
		})
		var objects []struct {
			Address    uint64
			Name, File string
			FirstLine  int
			Lines      []int
		}
		must(t, json.NewDecoder(stdout).Decode(&objects))
		if len(objects) < 100 {
			t.Fatalf("only %d code objects", len(objects))
		}

		memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", cmd.Process.Pid))
		must(t, err)
		defer memory.Close()
		s, err := space.Read(uint32(cmd.Process.Pid), nil)
		must(t, err)
		var p Process
		layout := p.Locate(s).Layout
		for _, want := range objects {
			number := p.Learn(memory, want.Address, "", strings.Clone)
			if number == 0 {
				t.Fatalf("%s: %s", want.Name, p.Note())
			}
			got := p.codes[number-1]
			if got.name != want.Name || got.file != want.File || got.firstLine != want.FirstLine {
				t.Errorf("got %s at %s:%d, want %s at %s:%d", got.name, got.file, got.firstLine, want.Name, want.File, want.FirstLine)
			}
			for i, line := range want.Lines {
				if found := layout.line(got.lineTable, got.firstLine, i*codeUnit); found != line {
					t.Fatalf("instruction %d of %s is on line %d, want %d", i, want.Name, found, line)
				}
			}
			if again := p.Learn(memory, want.Address, "", strings.Clone); again != number {
				t.Errorf("%s has the numbers %d and %d", want.Name, number, again)
			}
		}

		if p.Learn(memory, objects[0].Address+16, "", strings.Clone) != 0 || p.Note() == "" {
			t.Errorf("the middle of an object passed for code; the note is %q", p.Note())
		}
	})
}
