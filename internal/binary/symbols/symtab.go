package symbols

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/binary/elffile"
)

const (
	// Folding identical code can give one function thousands of names.
	maxAliases = 16
	// Symbols seldom overlap, but a crafted file's could each cover every address.
	maxOverlaps = 1 << 26
)

// candidate is a symbol that covers an address.
type candidate struct {
	elffile.Entry
	table *elffile.SymbolTable
}

// coveringSymbols returns the name of the function that covers each sorted
// address, or "", in one pass over each table.
func coveringSymbols(tables []elffile.SymbolTable, addresses []uint64) []string {
	aliases := make([][]candidate, len(addresses))
	overlaps := 0
	for t := range tables {
		// A table that fails part way still gives the names that were read before the error.
		_ = tables[t].Each(func(e elffile.Entry) bool {
			if e.Size == 0 || e.Type != elf.STT_FUNC && e.Type != elf.STT_GNU_IFUNC && e.Type != elf.STT_NOTYPE {
				return true
			}
			i, _ := slices.BinarySearch(addresses, e.Address)
			for ; i < len(addresses) && addresses[i]-e.Address < e.Size; i++ {
				aliases[i] = addCandidate(aliases[i], candidate{e, &tables[t]})
				overlaps++
			}
			return overlaps < maxOverlaps
		})
	}
	names := make([]string, len(addresses))
	for i := range aliases {
		if i > 0 && slices.Equal(aliases[i], aliases[i-1]) {
			names[i] = names[i-1]
		} else {
			names[i] = publicName(aliases[i])
		}
	}
	return names
}

// addCandidate keeps the symbols that start nearest to the address.
func addCandidate(aliases []candidate, c candidate) []candidate {
	switch {
	case len(aliases) == 0 || c.Address > aliases[0].Address:
		return append(aliases[:0], c)
	case c.Address == aliases[0].Address && len(aliases) < maxAliases:
		return append(aliases, c)
	}
	return aliases
}

// publicName picks the alias that a programmer would have written: malloc, and
// not __libc_malloc or __GI___libc_malloc.
func publicName(aliases []candidate) string {
	var best string
	var bestRank []int
	for _, c := range aliases {
		name := c.table.Name(c.Entry)
		underscores := len(name) - len(strings.TrimLeft(name, "_"))
		rank := []int{lastIf(!c.Exported), lastIf(c.Bind == elf.STB_LOCAL), underscores, len(name)}
		if name != "" && (best == "" || cmp.Or(slices.Compare(rank, bestRank), cmp.Compare(name, best)) < 0) {
			best, bestRank = name, rank
		}
	}
	return best
}

// lastIf returns a rank that sorts a symbol later if the condition is true.
func lastIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
