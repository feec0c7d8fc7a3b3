package elffile_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

func checkNames(t *testing.T, find func(...string) ([]elffile.Symbol, error), substrings []string, want ...string) {
	t.Helper()
	symbols, err := find(substrings...)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range symbols {
		got = append(got, s.Name)
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%q (-want +got):\n%s", substrings, diff)
	}
}

func TestSymbols(t *testing.T) {
	f := elftest.Open(t, buildLibrary(t, "gcc"))
	checkNames(t, f.Symbols, []string{"gpu_"}, "gpu_alloc", "gpu_banner", "gpu_local", "gpu_pointer", "gpu_zeros")
	checkNames(t, f.Symbols, []string{"gpu_alloc", "alloc", "old"}, "alloc", "gpu_alloc", "old_api")
	checkNames(t, f.Symbols, []string{"library", "imported", "absent"})
	checkNames(t, f.Symbols, nil)
	checkNames(t, f.Exports, []string{"loc"}, "alloc", "gpu_alloc")

	if s := elftest.Symbol(t, f, "gpu_local"); s.Exported || s.Type != elf.STT_FUNC {
		t.Errorf("got %+v, want a local function", s)
	}
	if s := elftest.Symbol(t, f, "gpu_zeros"); !s.Exported || s.Type != elf.STT_OBJECT || s.Size != 1<<16 {
		t.Errorf("got %+v, want an exported object of 64 KiB", s)
	}
}

func TestSymbolsWithoutSections(t *testing.T) {
	for _, style := range []string{"gnu", "sysv"} {
		image := elftest.Read(t, buildLibrary(t, "gcc", "-Wl,--hash-style="+style))
		f := elftest.Load(t, elftest.WithoutSections(image))
		checkNames(t, f.Symbols, []string{""},
			"alloc", "gpu_alloc", "gpu_banner", "gpu_pointer", "gpu_zeros", "old_api", "versioned")
	}
}

func TestSymbolsAcrossChunks(t *testing.T) {
	var source strings.Builder
	var names []string
	for i := range 3000 {
		name := fmt.Sprintf("f%d_%s_needle_%[2]s", i, strings.Repeat("x", i%700))
		names = append(names, name)
		fmt.Fprintf(&source, "%s: ret\n", name)
	}
	fmt.Fprintf(&source, "%s_needle: ret\n", strings.Repeat("toolong", elffile.MaxString))
	path := filepath.Join(t.TempDir(), "many.s")
	if err := os.WriteFile(path, []byte(source.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	f := elftest.Open(t, elftest.Build(t, "gcc", "-shared", "-nostdlib", path))
	checkNames(t, f.Symbols, []string{"needle"}, names...)
}

func TestExportsAgreeWithDebugELF(t *testing.T) {
	path := elftest.SystemLibrary(t, "libstdc++.so.6")
	oracle, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer oracle.Close()
	all, err := oracle.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	want := make(map[elffile.Symbol]bool)
	for _, s := range all {
		if s.Section != elf.SHN_UNDEF && (strings.Contains(s.Name, "string") || strings.Contains(s.Name, "cxa")) {
			want[elffile.Symbol{Name: s.Name, Address: s.Value, Size: s.Size, Type: elf.ST_TYPE(s.Info), Exported: true}] = true
		}
	}
	symbols, err := elftest.Load(t, elftest.WithoutSections(elftest.Read(t, path))).Exports("string", "cxa")
	if err != nil {
		t.Fatal(err)
	}
	got := make(map[elffile.Symbol]bool)
	for _, s := range symbols {
		got[s] = true
	}
	if diff := cmp.Diff(want, got); diff != "" || len(symbols) != len(want) {
		t.Errorf("%d symbols, want %d (-want +got):\n%s", len(symbols), len(want), diff)
	}
}
