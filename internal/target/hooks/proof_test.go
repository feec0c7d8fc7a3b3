package hooks_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// resolve compiles a file of testdata, and returns its sites as if it had some path.
func resolve(t *testing.T, source, path string, flags ...string) []hooks.Site {
	t.Helper()
	library := filepath.Join(t.TempDir(), "library.so")
	args := append([]string{"-O2", "-shared", "-fPIC", "-o", library, filepath.Join("testdata", source)}, flags...)
	if output, err := exec.Command(testenv.Tool(t, "c++"), args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	data, err := os.ReadFile(library)
	if err != nil {
		t.Fatal(err)
	}
	file, err := elffile.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	sites, err := hooks.Resolve(file, path)
	if err != nil {
		t.Fatal(err)
	}
	return sites
}

func TestBFCIsHookedOnlyWhereItsCodeAgrees(t *testing.T) {
	traced, inlined := []calls.Op{calls.TraceBlock}, []calls.Op{calls.SeekChunk, calls.TakeChunk, calls.PoolFree}
	for name, c := range map[string]struct {
		flags []string
		want  []calls.Op
	}{
		"called through the PLT":       {nil, traced},
		"called through the GOT":       {[]string{"-fno-plt"}, traced},
		"called directly":              {[]string{"-Wl,-Bsymbolic"}, traced},
		"inlined":                      {[]string{"-DINLINED"}, inlined},
		"inlined, with a moved member": {[]string{"-DINLINED", "-DIN_USE_AT=0x5c0"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			sites := resolve(t, "bfc.cc", "/libtensorflow_framework.so.2", c.flags...)
			if got := hooks.Scheme(allocators.FrameworkIn("/libtensorflow_framework.so.2"), sites); !slices.Equal(got, c.want) {
				t.Errorf("the scheme is %v, want %v", got, c.want)
			}
			if c.want == nil && slices.ContainsFunc(sites, hooks.Site.IsWatched) {
				t.Errorf("a part of a scheme is hooked: %+v", sites)
			}
		})
	}
}

func TestCuPyIsReadAtItsOwnOffsets(t *testing.T) {
	for header, want := range map[string][]int{"16": {16, 24}, "32": {32, 40}, "48": nil} {
		var got []int
		for _, s := range resolve(t, "cupy.cc", "/cupy/cuda/memory.so", "-DHEADER="+header) {
			if s.IsWatched() {
				got = append(got, s.Hook().Operands[calls.Address].Offset)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with a header of %s bytes, addresses are read at %v, want %v", header, got, want)
		}
	}
}
