package symbols_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/binary/symbols"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// only returns an Opener for a file system that holds one file.
func only(path, contents string) symbols.Opener {
	return func(name string) (*os.File, error) {
		if name != path {
			return nil, os.ErrNotExist
		}
		return os.Open(contents)
	}
}

// split moves a program's symbols and DWARF to a file, and returns its path.
func split(t testing.TB, f fixture) string {
	debug := filepath.Join(t.TempDir(), "app.debug")
	elftest.Run(t, "objcopy", "--only-keep-debug", f.path, debug)
	elftest.Run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+debug, f.path)
	return debug
}

func TestSeparateDebugFiles(t *testing.T) {
	for name, ids := range map[string][2]string{"build ID": {"0xabcdef01", "0xabcdef02"}, "CRC": {"none", "none"}} {
		t.Run(name, func(t *testing.T) {
			f := build(t, "calls.c", "gcc -g -O2 -Wl,--build-id="+ids[0])
			right := split(t, f)
			// The code is the same, so this file would name the addresses if it were used.
			wrong := split(t, build(t, "calls.c", "gcc -gdwarf-4 -O2 -Wl,--build-id="+ids[1]))

			dir := filepath.Dir(f.path)
			places := []string{dir + "/app.debug", dir + "/.debug/app.debug", "/usr/lib/debug" + dir + "/app.debug"}
			if ids[0] != "none" {
				places = append(places, "/usr/lib/debug/.build-id/ab/cdef01.debug")
			}
			unnamed := make([][]stacks.Frame, len(f.addresses))
			for _, place := range places {
				check(t, open(t, f.path, only(place, right)), f.addresses, f.frames)
				for _, contents := range []string{wrong, dir, "testdata/calls.c"} {
					check(t, open(t, f.path, only(place, contents)), f.addresses, unnamed)
				}
			}
		})
	}
}

func TestCloseClosesTheDebugFile(t *testing.T) {
	f := build(t, "calls.c", "gcc -g -O2")
	debug, err := os.Open(split(t, f))
	if err != nil {
		t.Fatal(err)
	}
	table := open(t, f.path, func(string) (*os.File, error) { return debug, nil })
	check(t, table, f.addresses, f.frames)
	if err := table.Close(); err != nil {
		t.Fatal(err)
	}
	if debug.Close() == nil {
		t.Error("the debug file was still open")
	}
}

func TestDwz(t *testing.T) {
	f, twin := build(t, "calls.cc", "gcc -g -O2"), build(t, "calls.cc", "gcc -g -O2")
	shared := filepath.Join(t.TempDir(), "shared")
	elftest.Run(t, "dwz", "-m", shared, "-M", "/usr/lib/debug/.dwz/app", f.path, twin.path)
	check(t, open(t, f.path, only("/usr/lib/debug/.dwz/app", shared)), f.addresses, f.frames)

	for i, frames := range open(t, f.path, nil).Lookup(f.addresses) {
		got, want := frames[len(frames)-1], f.frames[i][len(f.frames[i])-1]
		if got.Function != want.Function || got.Line != want.Line {
			t.Errorf("without the shared file: got %+v, want %+v", got, want)
		}
	}
}

func withMiniDebugInfo(t testing.TB, f fixture, xzFlags ...string) fixture {
	mini := filepath.Join(t.TempDir(), "mini")
	elftest.Run(t, "objcopy", "--only-keep-debug", f.path, mini)
	elftest.Run(t, "xz", append(xzFlags, "-0", mini)...)
	elftest.Run(t, "objcopy", "--strip-all", "--add-section", ".gnu_debugdata="+mini+".xz", f.path)
	return f
}

func TestMiniDebugInfo(t *testing.T) {
	for _, flags := range [][]string{{"-T1"}, {"-T2", "--block-size=1001", "--check=sha256"}} {
		f := withMiniDebugInfo(t, build(t, "calls.c", "gcc -O2"), flags...)
		check(t, open(t, f.path, nil), f.addresses, f.namesOnly())
	}
}
