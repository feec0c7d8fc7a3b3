package elffile_test

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

// BenchmarkAgainstDebugELF gives the figures in the package comment. Each run
// opens the file and searches both symbol tables, as vramprof does while the
// program waits.
func BenchmarkAgainstDebugELF(b *testing.B) {
	path := elftest.LargeFile(b)
	substrings := []string{"cudaMalloc", "cudaHost", "Allocator"}
	ours := make(map[uint64]bool)
	elftest.Measure(b, "elffile", func(b *testing.B) {
		for _, s := range elftest.Must(elftest.Open(b, path).Symbols(substrings...)) {
			ours[s.Address] = true
		}
	})
	elftest.Measure(b, "elf", func(b *testing.B) {
		f := elftest.Must(elf.Open(path))
		defer f.Close()
		theirs := make(map[uint64]bool)
		for _, table := range []func() ([]elf.Symbol, error){f.DynamicSymbols, f.Symbols} {
			for _, s := range elftest.Must(table()) {
				matches := slices.ContainsFunc(substrings, func(part string) bool { return strings.Contains(s.Name, part) })
				if matches && s.Section != elf.SHN_UNDEF && s.Section != elf.SHN_ABS {
					theirs[s.Value] = true
				}
			}
		}
		if len(ours) > 0 && len(ours) != len(theirs) {
			b.Fatalf("elffile found %d addresses, and debug/elf found %d", len(ours), len(theirs))
		}
	})
}
