package elffile

import (
	"debug/elf"
	"io"
	"iter"
	"math"
	"strings"
)

const (
	maxDynamicEntries = 4096
	maxChain          = 1024
)

func (f *File) dynamicEntries() iter.Seq2[elf.DynTag, uint64] {
	return func(yield func(elf.DynTag, uint64) bool) {
		s, ok := f.Segment(elf.PT_DYNAMIC)
		if !ok {
			return
		}
		c := NewCursor(f.Range(s.Off, s.Filesz), SmallWindow)
		for range maxDynamicEntries {
			tag, value := elf.DynTag(c.U64()), c.U64()
			if tag == elf.DT_NULL || c.Err() != nil || !yield(tag, value) {
				return
			}
		}
	}
}

// Needs reports whether the file asks for a library whose name has the prefix.
func (f *File) Needs(prefix string) bool {
	names := NewCursor(f.dynamicStrings(), SmallWindow)
	for tag, offset := range f.dynamicEntries() {
		if tag == elf.DT_NEEDED && strings.HasPrefix(names.StringAt(offset), prefix) {
			return true
		}
	}
	return false
}

func (f *File) dynamicStrings() *io.SectionReader {
	return f.At(f.dynamic()[elf.DT_STRTAB], f.dynamic()[elf.DT_STRSZ])
}

// Soname returns the name by which programs ask for the library, or "".
func (f *File) Soname() string {
	offset, ok := f.dynamic()[elf.DT_SONAME]
	if !ok {
		return ""
	}
	return NewCursor(f.dynamicStrings(), SmallWindow).StringAt(offset)
}

// dynamicSymbolCount computes the length of the dynamic symbol table, which only the
// hash tables record.
func (f *File) dynamicSymbolCount() uint64 {
	if address, ok := f.dynamic()[elf.DT_HASH]; ok {
		c := NewCursor(f.At(address, 8), SmallWindow)
		c.Skip(4) // the number of buckets
		return c.Uint(4)
	}
	address, ok := f.dynamic()[elf.DT_GNU_HASH]
	if !ok {
		return 0
	}
	c := NewCursor(f.At(address, math.MaxUint64), LargeWindow)
	buckets, firstHashed, bloomWords := c.Uint(4), c.Uint(4), c.Uint(4)
	c.Skip(4 + 8*bloomWords)
	var last uint64
	for i := uint64(0); i < min(buckets, maxSymbols) && c.Err() == nil; i++ {
		last = max(last, c.Uint(4))
	}
	if last < firstHashed {
		return firstHashed
	}
	// The table ends with the last chain, whose last word has its low bit set.
	c.Skip(4 * (last - firstHashed))
	for c.U32()&1 == 0 && c.Err() == nil && last < maxSymbols {
		last++
	}
	return last + 1
}

// MayExport is false if the file certainly has no such dynamic symbol. It needs only a
// few reads, while Exports goes through all the names.
func (f *File) MayExport(name string) bool {
	address, ok := f.dynamic()[elf.DT_GNU_HASH]
	if !ok {
		return true
	}
	hash := uint32(5381)
	for _, b := range []byte(name) {
		hash = hash*33 + uint32(b)
	}
	c := NewCursor(f.At(address, math.MaxUint64), SmallWindow)
	buckets, firstHashed, bloomWords := c.Uint(4), c.Uint(4), c.Uint(4)
	if buckets == 0 {
		return true
	}
	bucketsAt := 16 + 8*bloomWords
	c.Seek(bucketsAt + 4*(uint64(hash)%buckets))
	first := c.Uint(4)
	if c.Err() != nil || first < max(firstHashed, 1) {
		return c.Err() != nil
	}
	// A chain holds its names' hashes, with the low bit set in the last.
	c.Seek(bucketsAt + 4*(buckets+first-firstHashed))
	for range maxChain {
		word := c.U32()
		if isSame := word|1 == hash|1; isSame || c.Err() != nil || word&1 != 0 {
			return isSame || c.Err() != nil
		}
	}
	return true
}
