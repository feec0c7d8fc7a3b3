package elffile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
)

const (
	searchChunk   = 2 * MaxString
	sampleStride  = 61
	maxMatches    = 1 << 18
	maxMatchBytes = 64 << 20
)

var searchBuffers = sync.Pool{New: func() any { return new([searchChunk]byte) }}

var errTooManyMatches = errors.New("too many symbols match")

// Symbol is a defined symbol.
type Symbol struct {
	Name          string // without any @version
	Address, Size uint64
	Type          elf.SymType
	Exported      bool // other files can link to it
}

// Symbols returns the defined symbols of .dynsym and .symtab, local ones too,
// whose name contains one of the substrings. Each pair of name and address
// appears once.
func (f *File) Symbols(substrings ...string) ([]Symbol, error) {
	return search(f.SymbolTables(), substrings)
}

// Exports is like Symbols, but looks only in .dynsym.
func (f *File) Exports(substrings ...string) ([]Symbol, error) {
	return search(f.dynamicTable(), substrings)
}

func search(tables []SymbolTable, substrings []string) ([]Symbol, error) {
	type identity struct {
		name    string
		address uint64
	}
	var symbols []Symbol
	seen := make(map[identity]bool)
	substrings = withoutRedundant(substrings)
	for _, table := range tables {
		spans, err := table.matchingStrings(substrings)
		if err != nil {
			return nil, err
		}
		if len(spans) == 0 {
			continue
		}
		matches, nameBytes := 0, 0
		withinLimits := func() bool { return matches <= maxMatches && nameBytes <= maxMatchBytes }
		err = table.Each(func(e Entry) bool {
			// Linkers store a name that ends another as a pointer into it, so
			// an entry inside a matching string is only a candidate.
			i, inside := slices.BinarySearchFunc(spans, e.NameOffset, span.compare)
			if !inside {
				return true
			}
			matches++
			nameBytes += int(spans[i].end - e.NameOffset)
			name := table.Name(e)
			if id := (identity{name, e.Address}); !seen[id] && containsAny(name, substrings) {
				seen[id] = true
				symbols = append(symbols, Symbol{name, e.Address, e.Size, e.Type, e.Exported})
			}
			return withinLimits()
		})
		if err != nil {
			return nil, err
		}
		if !withinLimits() {
			return nil, errTooManyMatches
		}
	}
	return symbols, nil
}

func containsAny(name string, substrings []string) bool {
	return slices.ContainsFunc(substrings, func(s string) bool { return strings.Contains(name, s) })
}

// withoutRedundant drops the substrings that contain another, since each one
// costs a pass over the strings.
func withoutRedundant(substrings []string) []string {
	var kept []string
	byLength := func(a, b string) int { return cmp.Compare(len(a), len(b)) }
	for _, s := range slices.SortedFunc(slices.Values(substrings), byLength) {
		if !containsAny(s, kept) {
			kept = append(kept, s)
		}
	}
	return kept
}

// span is the place of one string in a string table, without its terminator.
type span struct{ start, end uint32 }

func (s span) compare(offset uint32) int {
	switch {
	case offset < s.start:
		return 1
	case offset >= s.end:
		return -1
	}
	return 0
}

// matchingStrings returns, in order, the strings that contain a substring.
func (t SymbolTable) matchingStrings(substrings []string) ([]span, error) {
	if len(substrings) == 0 {
		return nil, nil
	}
	var spans []span
	size := min(t.names.Size(), math.MaxUint32)
	buffer := searchBuffers.Get().(*[searchChunk]byte)
	defer searchBuffers.Put(buffer)
	for offset := int64(0); offset < size; {
		chunk := buffer[:min(int64(len(buffer)), size-offset)]
		if n, err := t.names.ReadAt(chunk, offset); n < len(chunk) {
			return nil, fmt.Errorf("cannot read the symbol names: %w", err)
		}
		// An unfinished string is read again with the next chunk, unless it is
		// too long to be a name.
		whole := bytes.LastIndexByte(chunk, 0) + 1
		spans = append(spans, matchChunk(chunk[:whole], uint32(offset), substrings)...)
		if len(spans) > maxMatches {
			return nil, errTooManyMatches
		}
		if whole == 0 {
			whole = len(chunk)
		}
		offset += int64(whole)
	}
	return spans, nil
}

// matchChunk searches whole strings that start at base in their table.
func matchChunk(chunk []byte, base uint32, substrings []string) []span {
	var spans []span
	var counts [256]int
	for i := 0; i < len(chunk); i += sampleStride {
		counts[chunk[i]]++
	}
	for _, s := range substrings {
		pivot := 0
		for i := range len(s) {
			if counts[s[i]] < counts[s[pivot]] {
				pivot = i
			}
		}
		for from := 0; from < len(chunk); {
			i := indexBy(chunk[from:], s, pivot)
			if i < 0 {
				break
			}
			start := bytes.LastIndexByte(chunk[:from+i], 0) + 1
			end := from + i + bytes.IndexByte(chunk[from+i:], 0)
			spans = append(spans, span{base + uint32(start), base + uint32(end)})
			from = end + 1
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return slices.Compact(spans)
}

// indexBy is bytes.Index, but scans for the byte s[pivot] instead of the first byte.
// Mangled names are full of lowercase letters, so scanning for a rare byte is several
// times faster.
func indexBy(text []byte, s string, pivot int) int {
	if s == "" {
		return 0
	}
	for start := 0; start+len(s) <= len(text); start++ {
		i := bytes.IndexByte(text[start+pivot:], s[pivot])
		if start += i; i < 0 || start+len(s) > len(text) {
			break
		}
		if string(text[start:start+len(s)]) == s {
			return start
		}
	}
	return -1
}
