package pclntab

import (
	"debug/elf"
	"debug/gosym"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

// BenchmarkAgainstDebugGosym gives the figures in the package comment. Each run
// opens a Go program and finds the lines of addresses all over its code.
func BenchmarkAgainstDebugGosym(b *testing.B) {
	path := elftest.LargeFile(b)
	addresses := elftest.Spread(b, path, 1000)
	ours := make([]int, len(addresses))
	var textStart uint64
	elftest.Measure(b, "pclntab", func(b *testing.B) {
		table := New(elftest.Open(b, path))
		if table == nil {
			b.Skip("BENCH_FILE is not a Go program")
		}
		textStart = table.text
		for i, address := range addresses {
			if fn, ok := table.Func(address); ok {
				ours[i] = fn.Frames(address)[0].Line
			}
		}
	})
	elftest.Measure(b, "gosym", func(b *testing.B) {
		if textStart == 0 {
			b.Skip("needs the results of pclntab")
		}
		f := elftest.Must(elf.Open(path))
		defer f.Close()
		lines := gosym.NewLineTable(elftest.Must(f.Section(".gopclntab").Data()), textStart)
		table := elftest.Must(gosym.NewTable(nil, lines))
		for i, address := range addresses {
			if _, line, _ := table.PCToLine(address); max(line, 0) != ours[i] {
				b.Fatalf("at %#x pclntab gives line %d, and debug/gosym gives %d", address, ours[i], line)
			}
		}
	})
}
