package symbols_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/binary/symbols"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// fixture is a program, and what it says of addresses in itself.
type fixture struct {
	path      string
	addresses []uint64
	frames    [][]stacks.Frame
}

// build compiles a source with report.c, and runs the result.
func build(t testing.TB, source, command string) fixture {
	t.Helper()
	args := strings.Fields(command)
	if i := slices.Index(args, "LLD"); i >= 0 {
		args[i] = "--ld-path=" + testenv.Tool(t, "ld.lld-19")
	}
	args = append(args, "-fPIE", "-pie", "testdata/"+source, "testdata/report.c")
	return run(t, elftest.Build(t, args[0], args[1:]...))
}

func run(t testing.TB, path string) fixture {
	t.Helper()
	out, err := exec.Command(path).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	f := fixture{path: path}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		address, _ := strconv.ParseUint(fields[0], 10, 64)
		var frames []stacks.Frame
		for _, field := range fields[1:] {
			parts := strings.Split(field, "@")
			file, _ := filepath.Abs(parts[1])
			number, _ := strconv.Atoi(parts[2])
			frames = append(frames, stacks.Frame{Function: parts[0], File: file, Line: number, StartLine: number - 1})
		}
		f.addresses, f.frames = append(f.addresses, address), append(f.frames, frames)
	}
	if len(f.addresses) == 0 {
		t.Fatal("the fixture printed nothing")
	}
	return f
}

// namesOnly returns the frames that a symbol table alone can give.
func (f fixture) namesOnly() [][]stacks.Frame {
	var all [][]stacks.Frame
	for _, frames := range f.frames {
		all = append(all, []stacks.Frame{{Function: frames[len(frames)-1].Function}})
	}
	return all
}

func open(t *testing.T, path string, opener symbols.Opener) *symbols.Table {
	table := symbols.New(elftest.Open(t, path), path, opener)
	t.Cleanup(func() {
		if err := table.Close(); err != nil {
			t.Error(err)
		}
	})
	return table
}

func check(t *testing.T, table *symbols.Table, addresses []uint64, want [][]stacks.Frame) {
	t.Helper()
	if diff := cmp.Diff(want, table.Lookup(addresses), cmpopts.IgnoreFields(stacks.Frame{}, "SystemName")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLinesAndInlinedCalls(t *testing.T) {
	const gc = " -ffunction-sections -Wl,--gc-sections"
	for _, test := range []struct{ source, command string }{
		{"calls.c", "gcc -g -O0"},
		{"calls.c", "gcc -gdwarf-2 -O2"},
		{"calls.c", "gcc -gdwarf-4 -O2" + gc},
		{"calls.c", "gcc -gdwarf-5 -O2" + gc},
		{"calls.c", "gcc -g -gdwarf64 -O2"},
		{"calls.c", "gcc -g -O2 -flto -DLTO"},
		{"calls.c", "gcc -g -O2 -gz=zlib"},
		{"calls.c", "gcc -g -O2 -Wl,--compress-debug-sections=zlib-gnu"},
		{"calls.c", "gcc -g -O2 -Wl,--compress-debug-sections=zstd"},
		{"calls.c", "clang-19 -gdwarf-4 -O2" + gc},
		{"calls.c", "clang-19 -gdwarf-5 -O2 LLD" + gc},
		{"calls.c", "clang-19 -g -O2 -flto -DLTO LLD"},
		{"calls.cc", "gcc -gdwarf-4 -O2"},
		{"calls.cc", "gcc -gdwarf-5 -O2"},
		{"calls.cc", "gcc -g -O2 -flto"},
		{"calls.cc", "clang-19 -g -O2"},
	} {
		t.Run(test.source+" "+strings.NewReplacer(",", " ", "=", " ").Replace(test.command), func(t *testing.T) {
			t.Parallel()
			f := build(t, test.source, test.command)
			check(t, open(t, f.path, nil), f.addresses, f.frames)
		})
	}
}

func TestSymbolTableAlone(t *testing.T) {
	for _, source := range []string{"calls.c", "calls.cc"} {
		f := build(t, source, "gcc -O2")
		check(t, open(t, f.path, nil), f.addresses, f.namesOnly())
	}
}

func TestSystemNameIsMangled(t *testing.T) {
	f := build(t, "calls.cc", "gcc -g -O0")
	frames := open(t, f.path, nil).Lookup(f.addresses)
	if got, want := frames[0][3].SystemName, "_ZN3gpu6TensorIfE6resizeEPK4site"; got != want {
		t.Errorf("inlined: got %s, want %s", got, want)
	}
	if got, want := frames[1][0].SystemName, "_ZN3gpuL5localEii"; got != want {
		t.Errorf("internal: got %s, want %s", got, want)
	}
}

func TestStrippedNeverBorrowsAName(t *testing.T) {
	f := build(t, "calls.c", "gcc -O0 -rdynamic")
	exported := elftest.Symbol(t, elftest.Open(t, f.path), "main")
	elftest.Run(t, "strip", f.path)
	addresses := append(f.addresses, exported.Address+exported.Size-1, 0, 1<<64-1)
	want := append(f.namesOnly(), []stacks.Frame{{Function: "main"}}, nil, nil)
	want[0] = nil // a static function, between exported ones
	check(t, open(t, f.path, nil), addresses, want)

	bare := elftest.Load(t, elftest.WithoutSections(elftest.Read(t, f.path)))
	check(t, symbols.New(bare, "", nil), addresses, want)
}

func TestPublicAliasesOfLibc(t *testing.T) {
	path := elftest.SystemLibrary(t, "libc.so.6")
	for _, name := range []string{"malloc", "free", "read", "fork"} {
		address := elftest.Symbol(t, elftest.Open(t, path), name).Address
		check(t, open(t, path, nil), []uint64{address}, [][]stacks.Frame{{{Function: name}}})
	}
}

func TestSplitDWARFKeepsLines(t *testing.T) {
	f := build(t, "calls.c", "gcc -g -O2 -gsplit-dwarf")
	want := f.frames[1][0]
	want.StartLine = 0
	check(t, open(t, f.path, nil), f.addresses[1:2], [][]stacks.Frame{{want}})
}

func TestGo(t *testing.T) {
	f := run(t, elftest.BuildGo(t, "./testdata/gocalls"))
	if len(f.frames[0]) != 3 {
		t.Fatalf("the runtime gave %v", f.frames)
	}
	check(t, open(t, f.path, nil), f.addresses, f.frames)
	elftest.Run(t, "strip", f.path)
	check(t, open(t, f.path, nil), f.addresses, f.frames)
}

func TestBatchesInAnyOrderAndAtOnce(t *testing.T) {
	f := build(t, "calls.c", "gcc -g -O2 -gz")
	table := open(t, f.path, nil)
	var group sync.WaitGroup
	for _, order := range [][]int{{2, 0, 2, 1}, {1}, {0, 0}, {2}} {
		group.Go(func() {
			var addresses []uint64
			var want [][]stacks.Frame
			for _, i := range order {
				addresses, want = append(addresses, f.addresses[i]), append(want, f.frames[i])
			}
			check(t, table, addresses, want)
		})
	}
	group.Wait()
	if err := table.Close(); err != nil {
		t.Fatal(err)
	}
	check(t, table, f.addresses[:1], [][]stacks.Frame{nil})
}

func TestLargeCompressedSectionLeavesNoFile(t *testing.T) {
	f := build(t, "calls.c", "gcc -g -O2")
	strs := filepath.Join(t.TempDir(), "strings")
	elftest.Run(t, "objcopy", "--dump-section", ".debug_str="+strs, f.path)
	if err := os.Truncate(strs, 6<<20); err != nil {
		t.Fatal(err)
	}
	elftest.Run(t, "objcopy", "--update-section", ".debug_str="+strs, f.path)
	elftest.Run(t, "objcopy", "--compress-debug-sections=zlib", f.path)

	scratch := t.TempDir()
	for _, dir := range []string{scratch, filepath.Join(scratch, "missing")} {
		t.Setenv("TMPDIR", dir)
		check(t, open(t, f.path, nil), f.addresses, f.frames)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestDamagedDWARFFallsBackToSymbols(t *testing.T) {
	f := build(t, "calls.c", "gcc -g -O2")
	image := elftest.Read(t, f.path)
	for _, name := range []string{".debug_info", ".debug_abbrev"} {
		section, _ := elftest.Load(t, image).Section(name)
		_, offset, size := section.Data.Outer()
		damaged := bytes.Clone(image)
		copy(damaged[offset:], bytes.Repeat([]byte{0xff}, int(size)))
		check(t, symbols.New(elftest.Load(t, damaged), "", nil), f.addresses, f.namesOnly())
	}
}

func FuzzLookup(f *testing.F) {
	const small = " -O2 -Wl,-z,noseparate-code,-z,norelro"
	for _, seed := range []fixture{
		build(f, "calls.cc", "gcc -gdwarf-4"+small),
		build(f, "calls.cc", "gcc -gdwarf-5 -flto"+small),
		build(f, "calls.c", "gcc -g -gz"+small),
		withMiniDebugInfo(f, build(f, "calls.c", "gcc"+small)),
	} {
		f.Add(elftest.Read(f, seed.path), seed.addresses[0])
	}
	f.Fuzz(func(t *testing.T, image []byte, address uint64) {
		file, err := elffile.Open(bytes.NewReader(image), int64(len(image)))
		if err != nil {
			return
		}
		table := symbols.New(file, "/fixture", nil)
		defer table.Close()
		for _, frames := range table.Lookup([]uint64{address, address + 40, address - 200}) {
			for _, frame := range frames {
				if frame.SystemName == "" || frame.Line < 0 || frame.StartLine < 0 {
					t.Errorf("bad frame %+v", frame)
				}
			}
		}
	})
}
