package unwind

import (
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

// BenchmarkAgainstWholeTable gives the figures in the package comment. Each run
// opens the file and finds the rules of addresses all over its code. Go's
// standard library cannot read .eh_frame, so the comparison is with this
// package's own parser, made to index every function first.
func BenchmarkAgainstWholeTable(b *testing.B) {
	path := elftest.LargeFile(b)
	addresses := elftest.Spread(b, path, 1000)
	var onDemand []Rule
	elftest.Measure(b, "on-demand", func(b *testing.B) {
		table := NewTable(elftest.Open(b, path))
		onDemand = onDemand[:0]
		for _, address := range addresses {
			onDemand = append(onDemand, table.Rule(address))
		}
	})
	elftest.Measure(b, "index-first", func(b *testing.B) {
		f := elftest.Open(b, path)
		s, _ := f.Section(".eh_frame")
		whole := scan(f, s.Data, s.Address, true)
		table := NewTable(f)
		table.sources[0] = func() source { return whole }
		for i, address := range addresses {
			if rule := table.Rule(address); onDemand != nil && rule != onDemand[i] {
				b.Fatalf("at %#x the rules are %+v and %+v", address, onDemand[i], rule)
			}
		}
	})
}
